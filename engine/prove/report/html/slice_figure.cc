#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "engine/prove/report/html/parts.h"

namespace shapeproof::html {
namespace {

// In pixels. The text is the monospace of 12 pixels that page.css sets.
constexpr double kCharacterWidth = 7.3;
constexpr int kLineHeight = 16;
constexpr int kBoxHeight = 42;
constexpr int kRowHeight = 118;
constexpr int kPadding = 12;
constexpr int kArrow = 7;
// Longer text is cut, and shown whole in a tooltip.
constexpr size_t kMaxNameLength = 30;
constexpr size_t kMaxFormulaLength = 48;

// Where each character starts, and last where the text ends.
std::vector<size_t> CharacterStarts(const std::string& text) {
  std::vector<size_t> starts;
  for (size_t i = 0; i <= text.size(); ++i) {
    if ((text[i] & 0xc0) != 0x80) starts.push_back(i);
  }
  return starts;
}

// Without its middle, if it is too long.
std::string Fitted(const std::string& raw, size_t length) {
  std::string text = Printable(raw);
  const std::vector<size_t> starts = CharacterStarts(text);
  if (starts.size() <= length + 1) return text;
  const size_t head = length / 3, tail = length - head - 1;
  return text.substr(0, starts[head]) + "…" + text.substr(starts[starts.size() - 1 - tail]);
}

struct Line {
  Line(const char* style, const std::string& whole, size_t length)
      : style(style), text(Fitted(whole, length)) {}

  const char* style;
  std::string text;
};
using Lines = std::vector<Line>;

Lines BoxLines(const SliceItem& item) {
  return {{"kind", item.kind, kMaxNameLength}, {"name", item.name, kMaxNameLength}};
}

Lines EdgeLines(const SliceItem& item) {
  Lines lines;
  if (!item.formula.empty()) lines.emplace_back("formula", item.formula, kMaxFormulaLength);
  if (!item.number.empty()) lines.emplace_back("number", item.number, kMaxFormulaLength);
  if (const std::optional<int> count = item.nodes_skipped; count != 0) {
    lines.emplace_back(
        "skipped",
        count ? absl::StrCat("via ", *count, count == 1 ? " node" : " nodes", " not drawn")
              : "via a body, not drawn",
        kMaxFormulaLength);
  }
  return lines;
}

int WidthOf(const Lines& lines) {
  size_t longest = 0;
  for (const Line& line : lines) longest = std::max(longest, CharacterStarts(line.text).size() - 1);
  return static_cast<int>(static_cast<double>(longest) * kCharacterWidth) + 2 * kPadding;
}

int TreeWidth(const SliceItem& item);

int SourcesWidth(const SliceItem& item) {
  int width = 0;
  for (const SliceItem& source : item.sources) width += TreeWidth(source);
  return width;
}

int TreeWidth(const SliceItem& item) {
  return std::max(
      {WidthOf(BoxLines(item)) + kPadding, WidthOf(EdgeLines(item)), SourcesWidth(item)});
}

int RowsAbove(const SliceItem& item) {
  int rows = 0;
  for (const SliceItem& source : item.sources) rows = std::max(rows, RowsAbove(source) + 1);
  return rows;
}

bool HasNumbers(const SliceItem& item) {
  return !item.number.empty() || std::any_of(item.sources.begin(), item.sources.end(), HasNumbers);
}

// Lines of text on a rectangle, centred on `x`.
Markup Label(const std::string& style, const Lines& lines, const std::string& tooltip, int x,
             int top, int height) {
  const int width = WidthOf(lines);
  Markup parts = Element("title", tooltip) + Element("rect", {},
                                                     {{"x", absl::StrCat(x - width / 2)},
                                                      {"y", absl::StrCat(top)},
                                                      {"width", absl::StrCat(width)},
                                                      {"height", absl::StrCat(height)},
                                                      {"rx", "6"}});
  int baseline = top + (height - static_cast<int>(lines.size()) * kLineHeight) / 2 - 4;
  for (const Line& line : lines) {
    baseline += kLineHeight;
    parts += Element(absl::StrCat("text ", line.style), line.text,
                     {{"x", absl::StrCat(x)}, {"y", absl::StrCat(baseline)}});
  }
  return Element("g " + style, parts);
}

// From below the box at `x`, down past its label, and then across to `end_x` on the next row.
Markup Edge(const SliceItem& item, int x, int top, int end_x) {
  const int start = top + kBoxHeight, tip = top + kRowHeight, end = tip - kArrow;
  const Lines lines = EdgeLines(item);
  const int height = static_cast<int>(lines.size()) * kLineHeight;
  const int label_top = start + (3 * kLineHeight - height) / 4 + 5;
  const int bend = label_top + height;
  const std::string way = absl::StrCat("M", x, " ", start, "V", bend, "C", x, " ", end, " ", end_x,
                                       " ", bend, " ", end_x, " ", end);
  const std::string arrow = absl::StrCat("M", end_x, " ", tip, "l-4 -", kArrow, "h8z");
  return Element(item.nodes_skipped == 0 ? "path edge" : "path edge elided", {}, {{"d", way}}) +
         Element("path arrow", {}, {{"d", arrow}}) +
         Label("label", lines, item.formula + (item.number.empty() ? "" : " is " + item.number), x,
               label_top, height);
}

std::string Tooltip(const SliceItem& item) {
  if (item.node == nullptr || item.node->origin.line == 0) return item.name;
  return absl::StrCat(item.name, " at ", item.node->origin.file, ":", item.node->origin.line);
}

Markup Tree(const SliceItem& item, const std::string& style, int x, int top) {
  Markup parts;
  const int count = static_cast<int>(item.sources.size());
  const int spacing = WidthOf(BoxLines(item)) / (count + 1);
  int left = x - SourcesWidth(item) / 2, end_x = x - spacing * (count - 1) / 2;
  for (const SliceItem& source : item.sources) {
    const int width = TreeWidth(source), middle = count == 1 ? x : left + width / 2;
    parts += Tree(source, source.node == nullptr ? "source" : "", middle, top - kRowHeight);
    parts += Edge(source, middle, top - kRowHeight, end_x);
    left += width;
    end_x += spacing;
  }
  return parts + Label("box " + style, BoxLines(item), Tooltip(item), x, top, kBoxHeight);
}

}  // namespace

Markup SliceFigure(const Slice& slice) {
  const int width = TreeWidth(slice.root), top = RowsAbove(slice.root) * kRowHeight + 2;
  const int height = top + kBoxHeight + 2;
  const Markup picture = Element(
      "svg", Tree(slice.root, absl::StrCat("focus ", OutcomeName(slice.outcome)), width / 2, top),
      {{"width", absl::StrCat(width)},
       {"height", absl::StrCat(height)},
       {"viewBox", absl::StrCat("0 0 ", width, " ", height)},
       {"aria-label", "The values that lead to " + slice.root.name}});
  Markup caption = HasNumbers(slice.root) ? "In bold: at the counterexample." : "";
  if (slice.operands_left_out > 0) {
    caption += absl::StrCat(" Operands not drawn: ", slice.operands_left_out, ".");
  }
  return Element("figure slice", Element("div scroll", picture) + Element("figcaption", caption));
}

}  // namespace shapeproof::html
