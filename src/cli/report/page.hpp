#pragma once

#include "cli/report/html.hpp"

namespace tilecheck::cli {

/// A whole document, with the styles of every part of the report. It can load and run nothing.
std::string report_page(const std::string& title, const Html& body);

/// Whether a file is a page that `report_page` made, in any version, and that nobody has edited.
bool is_untouched_report_page(const std::string& path);

}  // namespace tilecheck::cli
