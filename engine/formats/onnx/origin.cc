#include "engine/formats/onnx/origin.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <utility>

#include "engine/formats/onnx/wire.h"

namespace shapeproof {
namespace {

using std::string_view;

constexpr size_t kNone = string_view::npos;
constexpr size_t kMaxPathBytes = 1024;
constexpr size_t kMaxCodeBytes = 240;

struct StackFrame {
  string_view file;
  int line = 0;
  string_view code = {};
};

string_view Trimmed(string_view text) {
  constexpr string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// Takes what comes before the first `separator` off the front of `text`.
string_view TakeUntil(char separator, string_view& text) {
  const string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

std::optional<StackFrame> FrameAt(string_view file, string_view digits) {
  int line = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), line);
  if (file.empty() || file.size() > kMaxPathBytes || line <= 0) return std::nullopt;
  return StackFrame{file, line};
}

// The path below the package `torch`, if the file is in it. An environment or a project may have a
// folder of that name too, so outside site-packages only PyTorch's own subfolders count.
std::optional<std::string> PathInTorch(string_view file) {
  constexpr string_view kPackages = "-packages/", kTorch = "/torch/";
  constexpr std::array<string_view, 11> kParts = {"_",   "amp/",   "ao/",          "autograd/",
                                                  "fx/", "jit/",   "onnx/",        "export/",
                                                  "nn/", "utils/", "functional.py"};
  std::string path = "/" + std::string(file);
  std::replace(path.begin(), path.end(), '\\', '/');
  const size_t torch = path.rfind(kTorch);
  if (torch == kNone) return std::nullopt;
  std::string below = path.substr(torch + kTorch.size());
  const size_t packages = path.rfind(kPackages);
  const bool own = packages != kNone
                       ? packages + kPackages.size() == torch + 1
                       : std::any_of(kParts.begin(), kParts.end(),
                                     [&](string_view part) { return below.starts_with(part); });
  return own ? std::optional(std::move(below)) : std::nullopt;
}

bool IsAuthors(const StackFrame& frame) {
  return !frame.file.starts_with("<eval_with_key>") && !PathInTorch(frame.file);
}

// Python's form, outermost first: `File "net.py", line 6, in forward`, then that line's text. A
// scripted module has several lines of text, and marks the one from below with "<--- HERE".
std::optional<StackFrame> FromTraceback(string_view text) {
  constexpr string_view kOpening = "File \"", kMiddle = "\", line ";
  std::optional<StackFrame> innermost;
  bool reading_it = false;
  for (string_view line, previous; !text.empty(); previous = line) {
    line = Trimmed(TakeUntil('\n', text));
    if (const size_t middle =
            line.starts_with(kOpening) ? line.find(kMiddle, kOpening.size()) : kNone;
        middle != kNone) {
      const std::optional<StackFrame> frame =
          FrameAt(line.substr(kOpening.size(), middle - kOpening.size()),
                  line.substr(middle + kMiddle.size()));
      reading_it = frame && IsAuthors(*frame);
      if (reading_it) innermost = frame;
    } else if (reading_it && line.ends_with("<--- HERE")) {
      innermost->code = previous;
      reading_it = false;
    } else if (reading_it && innermost->code.empty()) {
      innermost->code = line;
    }
  }
  return innermost;
}

// The tracer's form, innermost first: `net.py(6): forward`.
std::optional<StackFrame> FromTracer(string_view text) {
  while (!text.empty()) {
    const string_view line = TakeUntil('\n', text);
    const size_t close = line.rfind("): ");
    const size_t open = close == kNone ? kNone : line.rfind('(', close);
    if (open == kNone) return std::nullopt;
    const string_view digits = line.substr(open + 1, close - open - 1);
    const std::optional<StackFrame> frame = FrameAt(line.substr(0, open), digits);
    if (!frame || digits.find_first_not_of("0123456789") != kNone) return std::nullopt;
    const std::optional<std::string> in_torch = PathInTorch(frame->file);
    if (!in_torch) return frame;
    // What lies outside the tracer is the script that exports, not the model.
    if (in_torch->starts_with("jit/")) break;
  }
  return std::nullopt;
}

// A Python list of the modules' full names, and last the operation: "['', 'a', 'a.b', 'linear']".
string_view ModuleOfScopes(string_view scopes) {
  string_view module, last;
  for (size_t quote; (quote = scopes.find_first_of("'\"")) != kNone;) {
    const char mark = scopes[quote];
    scopes.remove_prefix(quote + 1);
    module = std::exchange(last, TakeUntil(mark, scopes));
  }
  // This stands where the exporter made the node up.
  return module.starts_with("_empty_nn_module_stack") ? "" : module;
}

// "/blocks/blocks.0/norm/Add" is in blocks.0.norm: a numbered child repeats its parent's name.
std::string ModuleOfName(string_view name) {
  std::string module;
  if (!name.starts_with('/') || name.size() > kMaxPathBytes) return module;
  string_view parent;
  for (name = name.substr(0, name.rfind('/')); !name.empty();) {
    const string_view scope = TakeUntil('/', name);
    if (scope.empty()) continue;
    const bool numbered = scope.starts_with(parent) &&
                          scope.substr(parent.size()).starts_with('.') &&
                          scope.find_first_not_of(".0123456789", parent.size()) == kNone;
    if (!numbered && !module.empty()) module += '.';
    module += numbered ? scope.substr(parent.size()) : scope;
    parent = scope;
  }
  return module;
}

std::string Shortened(string_view code) {
  if (code.size() <= kMaxCodeBytes) return std::string(code);
  size_t end = kMaxCodeBytes;
  while (end > 0 && (code[end] & 0xc0) == 0x80) --end;  // Not inside a UTF-8 character.
  return std::string(code.substr(0, end)) + "...";
}

}  // namespace

void OriginRecord::AddProperty(string_view message) try {
  const std::optional<string_view> key = wire::FindBytes(message, 1);
  if (key == "pkg.torch.onnx.stack_trace") stack_trace = wire::Part(message, 2);
  if (key == "pkg.torch.onnx.name_scopes") name_scopes = wire::Part(message, 2);
} catch (const protozero::exception&) {
  return;
}

Origin ReadOrigin(const OriginRecord& record) {
  Origin origin;
  const string_view module = ModuleOfScopes(record.name_scopes);
  origin.module = module.empty() || module.size() > kMaxPathBytes ? ModuleOfName(record.name)
                                                                  : std::string(module);
  std::optional<StackFrame> frame = FromTraceback(record.stack_trace);
  if (!frame) frame = FromTracer(record.doc_string);
  if (!frame) frame = FromTraceback(record.doc_string);
  if (frame) {
    origin.file = frame->file;
    origin.line = frame->line;
    origin.code = Shortened(frame->code);
  }
  return origin;
}

void InheritOrigin(const Origin& call, Origin& origin) {
  if (origin.module.empty()) origin.module = call.module;
  if (origin.file.empty()) origin = {origin.module, call.file, call.line, call.code};
}

}  // namespace shapeproof
