#include "cli/report/page.hpp"

#include <filesystem>

#include "core/files.hpp"
#include "core/random.hpp"

namespace tilecheck::cli {
namespace {

constexpr uintmax_t kLargestPage = 256 << 20;

constexpr std::string_view kPageHead = R"html(<html lang='en'><head>
<meta charset='utf-8'>
<meta http-equiv='Content-Security-Policy'
  content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name='viewport' content='width=device-width, initial-scale=1'>
<style>
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1b2028; --soft: #5a6472; --rule: #d9dde4; --code: #f1f3f6;
  --link: #1558c0; --bad: #cf2233; --good: #1a7440; --bad-wash: #fdecee;
  --partly: #f2a0a8; --right: #d3e4f7; --padding: #e6e6e6; --unknown: #f0dfae;
  --payload: #2f74d0; --tile: #eda12f; --alignment: #b8449f; --unused: #bcc3cd; --heat: 47 116 208;
}
@media (prefers-color-scheme: dark) { :root {
  --page: #101318; --card: #191d25; --ink: #e2e6ec; --soft: #9aa5b4; --rule: #333b48; --code: #11151b;
  --link: #7db3ff; --bad: #ff6673; --good: #5fd08d; --bad-wash: #38191f;
  --partly: #963f4a; --right: #263e5c; --padding: #2a2d33; --unknown: #5c5028;
  --payload: #5b9cf0; --tile: #e0a23e; --alignment: #d879c4; --unused: #525b69; --heat: 91 156 240;
} }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 1.5rem clamp(.5rem, 3vw, 2rem) 4rem; max-width: 66rem;
  background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;
  overflow-wrap: anywhere; }
h1 { font-size: 1.6rem; margin: 0; }
h2 { font-size: 1.2rem; margin: 2rem 0 .5rem; }
h3 { font-size: 1.05rem; margin: 0; }
h4 { font-size: .78rem; margin: 1.4rem 0 .4rem; color: var(--soft); letter-spacing: .06em;
  text-transform: uppercase; }
p { margin: .35rem 0; }
a { color: var(--link); text-decoration: none; }
a:hover { text-decoration: underline; }
h3, pre, code, svg, figcaption b { font-family: ui-monospace, 'DejaVu Sans Mono', monospace; }
code { font-size: .85rem; }
pre { margin: .4rem 0; padding: .55rem .7rem; border-radius: 5px; background: var(--code);
  font-size: .82rem; white-space: pre-wrap; max-height: 30rem; overflow: auto; }
pre.source span { display: block; padding-left: 6ch; text-indent: -6ch; }
@media (max-width: 40rem) { pre.source { white-space: pre; } pre.source span { width: max-content; } }
pre.command { user-select: all; }
pre.message { border-left: 3px solid var(--bad); }
.at-fault { background: var(--bad-wash); }
.remarks { margin: .6rem 0; padding: .3rem .7rem; border-left: 3px solid var(--tile);
  background: var(--card); font-size: .9rem; }
.remarks ul { margin: 0; padding-left: 1rem; }
summary { cursor: pointer; }
.aside { color: var(--soft); font-size: .85rem; }
.fail { color: var(--bad); }
.pass { color: var(--good); }
.card { margin: .7rem 0; padding: .8rem clamp(.6rem, 2vw, 1.2rem); border: 1px solid var(--rule);
  border-radius: 8px; background: var(--card); }
.card:target { border-color: var(--link); }
.scroll { overflow-x: auto; max-width: 100%; }
.beside { display: flex; flex-wrap: wrap; gap: .3rem 1.2rem; align-items: flex-start; }
figure { margin: .6rem 0 1.1rem; }
figcaption { margin-bottom: .3rem; font-size: .88rem; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .15rem 1rem;
  margin: .5rem 0; font-size: .9rem; }
dt { color: var(--soft); }
dd { margin: 0; }

table { border-collapse: collapse; font-size: .85rem; font-variant-numeric: tabular-nums;
  overflow-wrap: normal; }
th, td { padding: .2rem .55rem; border-bottom: 1px solid var(--rule); text-align: left;
  vertical-align: baseline; }
th { color: var(--soft); font-weight: 500; }
.numbers :is(td, th) { white-space: nowrap; }
.numbers :is(td, th):not(:first-child) { text-align: right; }
.numbers .key { margin: 0; }
.index { width: 100%; }
.index td:last-child { min-width: 16rem; overflow-wrap: anywhere; }
.instructions td:nth-child(3) { min-width: 16rem; }
.instructions td:nth-child(4) { white-space: nowrap; }
tr.racing { background: var(--bad-wash); font-weight: 600; }
.calls :is(td, th) { padding: .1rem .4rem; }
.calls th[colspan] { text-align: center !important; border-left: 1px solid var(--rule); }
.calls td:nth-child(4n + 2) { border-left: 1px solid var(--rule); }
.heat-1 { background: rgb(var(--heat) / 8%); }
.heat-2 { background: rgb(var(--heat) / 18%); }
.heat-3 { background: rgb(var(--heat) / 30%); }
.heat-4 { background: rgb(var(--heat) / 45%); }
td.empty { background: var(--bad-wash); color: var(--bad); font-weight: 600; }

.scroll > svg { display: block; }
text { fill: var(--soft); font-size: 11px; }
text.end { text-anchor: end; }
text.middle { text-anchor: middle; }
text.lane { fill: var(--ink); font-size: 12px; }
text.over { fill: var(--ink); stroke: var(--card); stroke-width: 3px; paint-order: stroke;
  stroke-linejoin: round; pointer-events: none; }
.wrong-map rect, .memory rect { shape-rendering: crispEdges; }
.wrong { --paint: var(--bad); }
.partly { --paint: var(--partly); }
.right, .work { --paint: var(--right); }
.padding { --paint: var(--padding); }
.unknown { --paint: var(--unknown); }
.payload { --paint: var(--payload); }
.tile-padding { --paint: var(--tile); }
.alignment { --paint: var(--alignment); }
.unused { --paint: var(--unused); }
rect { fill: var(--paint); }
.idle { opacity: .35; }
path { fill: none; stroke: var(--line); stroke-width: var(--weight, 1px); pointer-events: none; }
circle { fill: var(--line); }
.rule { --line: var(--rule); }
.element-border { --line: var(--card); --weight: .6px; }
.tile-border, .wait { --line: var(--soft); }
.shard-border { --line: var(--ink); --weight: 2px; }
.missing-wait { --line: var(--bad); --weight: 2px; stroke-dasharray: 5 3; }
.bar rect { fill: var(--right); stroke: var(--soft); stroke-width: .6px; }
.bar text { fill: var(--ink); }
.bar.racing rect { fill: var(--bad); stroke: none; }
.bar.racing text { fill: var(--card); font-size: 13px; font-weight: 700; }
.key { margin-right: .7rem; font-size: .85rem; white-space: nowrap; }
.key i { display: inline-block; width: .85em; height: .85em; margin-right: .35em;
  background: var(--paint); vertical-align: -.08em; }
.key i:is(.tile-border, .shard-border, .wait, .missing-wait) { width: 1.4em; height: 0;
  border-top: var(--weight, 1px) solid var(--line); vertical-align: .3em; }
.key i.missing-wait { border-top-style: dashed; }
</style>
)html";

/// The first line of a page. Its checksum of the rest tells our page from a user's edit of it.
std::string seal_of(std::string_view rest) {
  return fmt::format(
      "<!DOCTYPE html><!-- `tilecheck report` replaces this page, unless it is edited. {:016x} "
      "-->\n",
      stable_hash(rest));
}

}  // namespace

std::string report_page(const std::string& title, const Html& body) {
  const std::string rest =
      std::string(kPageHead) +
      Html("<title>{}</title>\n</head><body>\n{}</body></html>\n", title, body).str();
  return seal_of(rest) + rest;
}

bool is_untouched_report_page(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(path, ignored)) ||
      fs::file_size(path, ignored) > kLargestPage)
    return false;
  const std::string page = read_file(path, kLargestPage);
  return page.starts_with(seal_of(std::string_view(page).substr(page.find('\n') + 1)));
}

}  // namespace tilecheck::cli
