// The script and the style sheet of the HTML report, embedded from page*.js and page.css with no build step.
//
// C++20 has no #embed, so each of those files is also a raw string literal, whose delimiters are hidden in comments.
// The first line of each ends in a star and a backslash, and the second starts with a slash. C++ joins the two lines,
// which ends the comment just before the literal starts. JavaScript and CSS do not join lines, so their comment goes
// on past it. The literal thus starts and ends inside a comment, and the strings around each #include complete those.
#pragma once

namespace flopwise::detail {

// Clang warns of a comment that ends across two lines.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wcomment"

inline constexpr const char* page_script =
    "/*"
#include "flopwise/report/page_model.js"
    "*/\n/*"
#include "flopwise/report/page_flame.js"
    "*/\n/*"
#include "flopwise/report/page_tables.js"
    "*/\n/*"
#include "flopwise/report/page_charts.js"
    "*/\n/*"
#include "flopwise/report/page.js"
    "*/";

inline constexpr const char* page_style =
    "/*"
#include "flopwise/report/page.css"
    "*/";

#pragma GCC diagnostic pop

}  // namespace flopwise::detail
