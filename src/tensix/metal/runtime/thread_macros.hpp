// UNPACK(...), MATH(...) and PACK(...), for a skeleton. The code of the thread that is being built
// is compiled, but for calls of the low-level library that have no model. The chip is only told the
// text of those, as their arguments may need the vendor's compiler. For math it is the other way
// round: only the few calls that move tiles are compiled.

#pragma once

#define TILECHECK_NOTE(...) ::tilecheck::metal::note(#__VA_ARGS__)
#define TILECHECK_KEEP(...) __VA_ARGS__
#define TILECHECK_SECOND(first, second, ...) second
#define TILECHECK_SECOND_OF(...) TILECHECK_SECOND(__VA_ARGS__)

// TILECHECK_AT_NAME, where it is defined, gives the macro for code that starts with NAME.
#define TILECHECK_MACRO_FOR(otherwise, first, ...) \
  TILECHECK_SECOND_OF(TILECHECK_AT_##first, otherwise, )
#define TILECHECK_AT_sfpu , TILECHECK_NOTE,
#define TILECHECK_AT_tilecheck , TILECHECK_KEEP,

// The code may stand in one more pair of parentheses.
#define TILECHECK_HAS_PARENTHESES(...) , TILECHECK_UNWRAPPED,
#define TILECHECK_FORM_OF(first, ...) \
  TILECHECK_SECOND_OF(TILECHECK_HAS_PARENTHESES first, TILECHECK_PLAIN, )
#define TILECHECK_APPLY(macro, ...) macro(__VA_ARGS__)
#define TILECHECK_PLAIN(otherwise, ...) TILECHECK_MACRO_FOR(otherwise, __VA_ARGS__)(__VA_ARGS__)
#define TILECHECK_UNWRAPPED(otherwise, ...) \
  TILECHECK_APPLY(TILECHECK_PLAIN, otherwise, TILECHECK_KEEP __VA_ARGS__)
#define TILECHECK_THREAD(otherwise, ...) TILECHECK_FORM_OF(__VA_ARGS__)(otherwise, __VA_ARGS__)

// It may also bring its own semicolon, and have none after it.
#define TILECHECK_NOTE_STATEMENTS(...) TILECHECK_NOTE(__VA_ARGS__);

#ifdef UCK_CHLKC_UNPACK
#define UNPACK(...) TILECHECK_THREAD(TILECHECK_KEEP, __VA_ARGS__)
#define MATH(...) TILECHECK_THREAD(TILECHECK_NOTE_STATEMENTS, __VA_ARGS__)
#define PACK(...)
#else
#define UNPACK(...)
#define MATH(...)
#define PACK(...) TILECHECK_THREAD(TILECHECK_KEEP, __VA_ARGS__)
#endif

// If a header took this over, its arithmetic would go unseen, and its results pass for known.
#pragma clang final(MATH)
