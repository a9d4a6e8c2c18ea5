// The vector unit's language needs the vendor's compiler, and a skeleton has none of it.
