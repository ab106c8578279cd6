#include "engine/contract/file/contract_file.h"

#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace shapeproof {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormat = 1;
constexpr int kMaxDepth = 8;

// All in ASCII, so that no name can reach a terminal as a control code.
std::string OneLine(const Json& json) {
  return absl::StrReplaceAll(json.dump(0, ' ', true, Json::error_handler_t::replace),
                             {{",\n", ", "}, {"\n", ""}});
}

Json OneOrList(const std::vector<std::string>& items) {
  return items.size() == 1 ? Json(items[0]) : Json(items);
}

Json Write(const std::string& text) { return text; }

Json Write(const ContractFile::Input& input) {
  std::vector<std::string> dtypes;
  dtypes.reserve(input.dtypes.size());
  for (const DType dtype : input.dtypes) dtypes.emplace_back(DTypeName(dtype));
  Json json = {{"name", input.name}, {"dtype", OneOrList(dtypes)}, {"shape", Json::array()}};
  for (const auto& dim : input.shape) {
    std::visit([&](const auto& size_or_name) { json["shape"].push_back(size_or_name); }, dim);
  }
  return json;
}

Json Write(const ContractFile::Cover& cover) {
  return {{"dim", cover.dim}, {"low", cover.low}, {"high", cover.high}};
}

Json Write(const ContractFile::Range& range) {
  Json json = {{"input", range.input}};
  if (range.slice) json["slice"] = {{"axis", range.slice->axis}, {"index", range.slice->index}};
  if (!range.low.empty()) json["low"] = OneOrList(range.low);
  if (!range.high.empty()) json["high"] = OneOrList(range.high);
  if (range.outside) json["outside"] = true;
  if (range.always) json["always"] = true;
  if (!range.node.empty()) json["node"] = range.node;
  if (!range.constraint.empty()) json["constraint"] = range.constraint;
  if (!range.reason.empty()) json["reason"] = range.reason;
  return json;
}

Json Write(const ContractFile::Output& output) {
  Json json = {{"name", output.name}, {"dtype", nullptr}, {"shape", nullptr}};
  if (output.dtype != DType::kUnknown) json["dtype"] = DTypeName(output.dtype);
  if (!output.shape) return json;
  json["shape"] = Json::array();
  for (const std::string& size : *output.shape) {
    json["shape"].push_back(size.empty() ? Json() : Json(size));
  }
  return json;
}

Json Write(const ContractFile::Unchecked& item) {
  return {{"node", item.node}, {"constraint", item.constraint}, {"message", item.message}};
}

template <typename T>
std::string ListLines(const char* key, const std::vector<T>& items) {
  std::string text;
  for (const T& item : items) {
    absl::StrAppend(&text, text.empty() ? "" : ",", "\n    ", OneLine(Write(item)));
  }
  return absl::StrCat(",\n  \"", key, "\": [", text, items.empty() ? "]" : "\n  ]");
}

// A value of the file, and the way to it. Each accessor throws if it is not what is asked for.
class Place {
 public:
  Place(const Json& json, std::string path) : json_(&json), path_(std::move(path)) {}

  [[noreturn]] void Fail(const std::string& what) const {
    throw std::invalid_argument(absl::StrCat(path_.empty() ? "it" : path_, " ", what));
  }
  const Json& json() const { return *json_; }

  // A misspelt key must not drop a check.
  void AllowOnly(const std::set<std::string>& keys) const {
    if (!json_->is_object()) Fail("must be an object");
    for (auto item = json_->begin(); item != json_->end(); ++item) {
      if (!keys.contains(item.key())) Fail("has the unknown key '" + item.key() + "'");
    }
  }
  bool Has(const char* key) const { return json_->contains(key); }
  Place operator[](const char* key) const {
    if (!Has(key)) Fail(absl::StrCat("has no '", key, "'"));
    return {json_->at(key), absl::StrCat(path_, path_.empty() ? "" : ".", key)};
  }

  std::vector<Place> Items() const {
    if (!json_->is_array()) Fail("must be a list");
    std::vector<Place> items;
    for (const Json& item : *json_) {
      items.emplace_back(item, absl::StrCat(path_, "[", items.size(), "]"));
    }
    return items;
  }
  std::vector<Place> OneOrMore() const {
    if (json_->is_array() && json_->empty()) Fail("must not be empty");
    return json_->is_array() ? Items() : std::vector{*this};
  }

  std::string Text() const {
    if (!json_->is_string()) Fail("must be a string");
    return json_->get<std::string>();
  }
  // Someone who edits a formula into a concrete number may drop its quotes.
  std::string Formula() const { return json_->is_number() ? json_->dump() : Text(); }
  int64_t Size() const {
    if (!json_->is_number_unsigned() || json_->get<uint64_t>() > INT64_MAX) {
      Fail("must be a whole number, 0 or more");
    }
    return json_->get<int64_t>();
  }
  bool Flag(const char* key) const {
    if (Has(key) && !json_->at(key).is_boolean()) (*this)[key].Fail("must be true or false");
    return Has(key) && json_->at(key).get<bool>();
  }
  DType Type() const {
    const std::optional<DType> dtype = ParseDType(Text());
    if (!dtype) Fail("is '" + Text() + "', but dtypes are named like f32, i64 and bool");
    return *dtype;
  }

 private:
  const Json* json_;
  std::string path_;
};

void Read(const Place& from, std::string& text) { text = from.Text(); }

void Read(const Place& from, ContractFile::Input& input) {
  from.AllowOnly({"name", "dtype", "shape"});
  input.name = from["name"].Text();
  for (const Place& dtype : from["dtype"].OneOrMore()) input.dtypes.push_back(dtype.Type());
  for (const Place& dim : from["shape"].Items()) {
    if (dim.json().is_string()) {
      input.shape.emplace_back(dim.Text());
    } else {
      input.shape.emplace_back(dim.Size());
    }
  }
}

void Read(const Place& from, ContractFile::Cover& cover) {
  from.AllowOnly({"dim", "low", "high"});
  cover = {from["dim"].Text(), from["low"].Size(), from["high"].Size()};
  if (cover.low > cover.high) from.Fail("has a 'low' above its 'high'");
}

void Read(const Place& from, ContractFile::Range& range) {
  from.AllowOnly(
      {"input", "slice", "low", "high", "outside", "always", "node", "constraint", "reason"});
  range.input = from["input"].Text();
  if (from.Has("slice")) {
    from["slice"].AllowOnly({"axis", "index"});
    range.slice = {from["slice"]["axis"].Size(), from["slice"]["index"].Size()};
  }
  for (const auto& [key, ends] : {std::pair("low", &range.low), std::pair("high", &range.high)}) {
    if (!from.Has(key)) continue;
    for (const Place& end : from[key].OneOrMore()) ends->push_back(end.Formula());
  }
  range.outside = from.Flag("outside");
  range.always = from.Flag("always");
  if (from.Has("node")) range.node = from["node"].Text();
  if (from.Has("constraint")) range.constraint = from["constraint"].Text();
  if (from.Has("reason")) range.reason = from["reason"].Text();
}

void Read(const Place& from, ContractFile::Output& output) {
  from.AllowOnly({"name", "dtype", "shape"});
  output.name = from["name"].Text();
  if (!from["dtype"].json().is_null()) output.dtype = from["dtype"].Type();
  if (from["shape"].json().is_null()) return;
  output.shape.emplace();
  for (const Place& size : from["shape"].Items()) {
    output.shape->push_back(size.json().is_null() ? "" : size.Formula());
  }
}

void Read(const Place& from, ContractFile::Unchecked& item) {
  from.AllowOnly({"node", "constraint", "message"});
  item = {from["node"].Text(), from["constraint"].Text(), from["message"].Text()};
}

template <typename T>
void ReadList(const Place& from, std::vector<T>& items) {
  for (const Place& item : from.Items()) Read(item, items.emplace_back());
}

// The parser by itself lets the last of two equal keys win.
Json ParseStrictly(std::string_view text) {
  std::vector<std::set<std::string>> keys(kMaxDepth + 1);
  return Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth >= kMaxDepth) throw std::invalid_argument("it nests too deeply");
    if (event == Json::parse_event_t::object_start) keys[depth + 1].clear();
    if (event == Json::parse_event_t::key &&
        !keys[depth].insert(parsed.get<std::string>()).second) {
      throw std::invalid_argument("the key " + OneLine(parsed) + " is given twice");
    }
    return true;
  });
}

}  // namespace

std::string ConstraintAt(const std::string& constraint, const std::string& node) {
  return absl::StrCat(constraint, node.empty() ? "" : " at node '" + node + "'");
}

std::string ContractFile::Unchecked::Text() const {
  return absl::StrCat(ConstraintAt(constraint, node), ": ", message);
}

std::string ToJson(const ContractFile& contract) {
  return absl::StrCat(
      "{\n  \"format\": ", kFormat, ",\n  \"fingerprint\": ", OneLine(contract.fingerprint),
      ",\n  \"verdict\": ", OneLine(contract.verdict), ListLines("inputs", contract.inputs),
      ListLines("domain", contract.domain), ListLines("covers", contract.covers),
      ListLines("requires", contract.dim_conditions),
      ListLines("requires_of_elements", contract.element_conditions),
      ListLines("contents", contract.ranges), ListLines("outputs", contract.outputs),
      ListLines("unchecked", contract.unchecked), "\n}\n");
}

std::string ToJson(const std::vector<std::string>& guards,
                   const std::vector<ContractFile::Unchecked>& unchecked) {
  return absl::StrCat("{\n  \"format\": 1", ListLines("guards", guards),
                      ListLines("unchecked", unchecked), "\n}\n");
}

absl::StatusOr<ContractFile> ContractFromJson(std::string_view text) try {
  if (text.empty()) return absl::InvalidArgumentError("the contract is empty");
  const Json json = ParseStrictly(text);
  const Place file(json, "");
  if (const int64_t format = file["format"].Size(); format > kFormat) {
    return absl::UnimplementedError(absl::StrCat("the contract is in format ", format,
                                                 ", which is newer than this library's ", kFormat,
                                                 "; update libshapeproof_guard"));
  } else if (format < 1) {
    file["format"].Fail("must be 1 or more");
  }
  ContractFile contract;
  contract.fingerprint = file["fingerprint"].Text();
  file.AllowOnly({"format", "fingerprint", "verdict", "inputs", "domain", "covers", "requires",
                  "requires_of_elements", "contents", "outputs", "unchecked"});
  contract.verdict = file["verdict"].Text();
  ReadList(file["inputs"], contract.inputs);
  ReadList(file["domain"], contract.domain);
  ReadList(file["covers"], contract.covers);
  ReadList(file["requires"], contract.dim_conditions);
  ReadList(file["requires_of_elements"], contract.element_conditions);
  ReadList(file["contents"], contract.ranges);
  ReadList(file["outputs"], contract.outputs);
  ReadList(file["unchecked"], contract.unchecked);
  return contract;
} catch (const Json::exception& error) {
  const std::string what = error.what();
  return absl::InvalidArgumentError(absl::StrCat(
      "the contract is damaged: it is not JSON in UTF-8 (", what.substr(what.find("] ") + 2), ")"));
} catch (const std::invalid_argument& error) {
  return absl::InvalidArgumentError(absl::StrCat("the contract is damaged: ", error.what()));
}

}  // namespace shapeproof
