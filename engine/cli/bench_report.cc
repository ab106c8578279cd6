#include "engine/cli/bench_report.h"

#include <algorithm>
#include <functional>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace shapeproof::cli {
namespace {

struct Row {
  std::string op;
  std::string node;
  int steps = 1;
  double milliseconds = 0;
  bool fell_back = false;
};

std::vector<Row> ByOperator(const std::vector<Row>& steps) {
  std::map<std::string, Row> totals;
  for (const Row& step : steps) {
    Row& total = totals.try_emplace(step.op, Row{step.op, "", 0}).first->second;
    ++total.steps;
    total.milliseconds += step.milliseconds;
  }
  std::vector<Row> rows;
  rows.reserve(totals.size());
  for (const auto& [op, total] : totals) rows.push_back(total);
  std::ranges::stable_sort(rows, std::greater(), &Row::milliseconds);
  return rows;
}

// For printable text.
std::string Quoted(const std::string& text) {
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}), "\"");
}

std::string JsonRows(const std::vector<Row>& rows, bool by_node) {
  return absl::StrJoin(rows, ", ", [&](std::string* text, const Row& row) {
    absl::StrAppend(text, "{\"op\": ", Quoted(row.op), by_node ? ", \"node\": " : ", \"steps\": ",
                    by_node ? Quoted(row.node) : absl::StrCat(row.steps),
                    ", \"ms\": ", row.milliseconds, "}");
  });
}

// The steps that a GPU left to the CPU.
std::string FallbackPart(std::vector<Row> steps, bool json) {
  std::erase_if(steps, [](const Row& step) { return !step.fell_back; });
  if (json) return absl::StrCat(", \"on_cpu\": [", JsonRows(steps, true), "]");
  std::string text =
      steps.empty() ? "every step ran on the GPU\n" : "these steps ran on the CPU:\n";
  for (const Row& step : steps) {
    absl::StrAppendFormat(&text, "%10.4f ms  %s  %s\n", step.milliseconds, step.op, step.node);
  }
  return text;
}

std::string TextRows(const std::vector<Row>& rows, bool by_node) {
  double total = 0;
  size_t width = 8;
  for (const Row& row : rows) {
    total += row.milliseconds;
    width = std::max(width, row.op.size());
  }
  std::string text = absl::StrFormat("\n%10s  %6s  %-*s  %s\n", "ms", "share", width, "operator",
                                     by_node ? "node" : "steps");
  for (const Row& row : rows) {
    absl::StrAppendFormat(&text, "%10.4f  %5.1f%%  %-*s  %s\n", row.milliseconds,
                          total > 0 ? 100 * row.milliseconds / total : 0, width, row.op,
                          by_node ? row.node : absl::StrCat(row.steps));
  }
  return text;
}

}  // namespace

std::string BenchReport(const api::Session& session, const api::Tensors& inputs,
                        const Arguments& arguments) {
  const bool json = arguments.format == "json";
  const double median = session.Time(inputs, arguments.runs);
  const bool on_gpu = arguments.device != "cpu";
  std::vector<Row> rows;
  if (on_gpu || !arguments.by.empty()) {
    for (const api::StepTime& step : session.TimeSteps(inputs, arguments.runs)) {
      rows.push_back(
          {Printable(step.op), Printable(step.node), 1, step.milliseconds, step.fell_back});
    }
  }
  std::string parts = on_gpu ? FallbackPart(rows, json) : "";
  if (!arguments.by.empty()) {
    const bool by_node = arguments.by == "node";
    if (!by_node) rows = ByOperator(rows);
    parts += json ? absl::StrCat(", \"by_", arguments.by, "\": [", JsonRows(rows, by_node), "]")
                  : TextRows(rows, by_node);
  }
  return json ? absl::StrCat("{\"median_ms\": ", median, parts, "}\n")
              : absl::StrCat(median, " ms, the median of ", arguments.runs, " runs\n", parts);
}

}  // namespace shapeproof::cli
