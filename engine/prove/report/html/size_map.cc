#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "engine/prove/report/html/parts.h"
#include "engine/prove/report/phrases.h"
#include "solver/evaluator.h"
#include "solver/printer.h"

namespace shapeproof::html {
namespace {

// Enough to show two periods of a pattern such as "a multiple of 32".
constexpr size_t kColumns = 34;
constexpr size_t kRows = 10;
// Longer sizes stand on end above their column.
constexpr size_t kMaxLevelDigits = 3;

struct Look {
  const char* style;
  const char* sign;
  const char* meaning;
};
constexpr Look kWorks = {"works", "✓", "works"};
constexpr Look kMayWork = {"may-work", "?", "not ruled out"};
constexpr Look kFails = {"fails", "×", "fails"};
constexpr Look kOutside = {"outside", "·", "not allowed by the flags"};

// `sizes` gives every dim.
Wide SizeOf(const InputDim& dim, const DimSizes& sizes) {
  return std::ranges::find(sizes, dim.name, &DimSizes::value_type::first)->second;
}

// The sizes in `range` that lie closest to any of `centres`.
std::vector<Wide> SizesRound(const std::vector<Wide>& centres, const Interval& range,
                             size_t count) {
  std::set<Wide> sizes(centres.begin(), centres.end());
  for (Wide distance = 1; distance < static_cast<Wide>(count); ++distance) {
    for (const Wide centre : centres) {
      for (const Wide size : {centre - distance, centre + distance}) {
        if (sizes.size() < count && range.Contains(size)) sizes.insert(size);
      }
    }
  }
  return {sizes.begin(), sizes.end()};
}

class SizeMap {
 public:
  SizeMap(const Analysis& analysis, const Diagnostic& diagnostic)
      : analysis_(analysis),
        example_(diagnostic.finding.counterexample->dims),
        nearest_(diagnostic.nearest) {
    ChooseAxes();
  }

  Markup Figure() {
    if (axes_.empty()) return {};
    const std::vector<Wide> columns = SizesAlong(*axes_[0], kColumns);
    Markup rows = Header(columns);
    if (axes_.size() == 1) {
      rows += Row("", example_, columns);
    } else {
      const std::vector<Wide> sizes = SizesAlong(*axes_[1], kRows);
      for (size_t i = 0; i < sizes.size(); ++i) {
        if (i > 0 && sizes[i] > sizes[i - 1] + 1) rows += Element("tr", Element("th", "⋮"));
        rows += Row(ToString(sizes[i]), With(example_, *axes_[1], sizes[i]), columns);
      }
    }
    return Element("figure map", Element("div scroll", Element("table", rows)) + Caption());
  }

 private:
  // The dims that mend the fault come first, then the others in the conditions that it breaks.
  void ChooseAxes() {
    const auto add = [&](const InputDim& dim) {
      const bool is_new = std::find(axes_.begin(), axes_.end(), &dim) == axes_.end();
      if (is_new && dim.symbol != nullptr && axes_.size() < 2) axes_.push_back(&dim);
    };
    for (const DimSizes& sizes : nearest_) {
      for (const InputDim& dim : analysis_.domain.dims) {
        if (SizeOf(dim, sizes) != SizeOf(dim, example_)) add(dim);
      }
    }
    MoveTo(example_);
    for (const Cond& condition : analysis_.contract.conditions) {
      if (evaluator_.Holds(condition)) continue;
      for (const InputDim& dim : analysis_.domain.dims) {
        if (std::ranges::count(condition.expr().symbols(), dim.symbol) > 0) add(dim);
      }
    }
  }

  std::vector<Wide> SizesAlong(const InputDim& dim, size_t count) const {
    std::vector<Wide> centres = {SizeOf(dim, example_)};
    for (const DimSizes& sizes : nearest_) centres.push_back(SizeOf(dim, sizes));
    return SizesRound(centres, dim.value.range(), count);
  }

  static DimSizes With(DimSizes sizes, const InputDim& dim, Wide size) {
    for (auto& [name, value] : sizes) {
      if (name == dim.name) value = size;
    }
    return sizes;
  }

  // Dims that are expressions of others follow by themselves.
  void MoveTo(const DimSizes& sizes) {
    evaluator_.Reset();
    for (const InputDim& dim : analysis_.domain.dims) {
      if (dim.symbol != nullptr) evaluator_.Bind(dim.symbol, SizeOf(dim, sizes));
    }
  }

  const Look& LookAt(const DimSizes& sizes) {
    MoveTo(sizes);
    for (const Cond& fact : analysis_.domain.facts) {
      if (evaluator_.Value(fact.expr()) == 0) return kOutside;
    }
    bool certain = analysis_.contract.exact;
    for (const Cond& condition : analysis_.contract.conditions) {
      const std::optional<Wide> truth = evaluator_.Value(condition.expr());
      if (truth == 0) return kFails;
      certain &= truth.has_value();
    }
    certain |= std::find(nearest_.begin(), nearest_.end(), sizes) != nearest_.end();
    return certain ? kWorks : kMayWork;
  }

  Markup Header(const std::vector<Wide>& columns) const {
    const bool on_end = ToString(columns.back()).size() > kMaxLevelDigits;
    Markup cells = Element("th axis", axes_.size() > 1 ? QuoteName(axes_[1]->name) + " ↓" : "");
    size_t count = columns.size();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0 && columns[i] > columns[i - 1] + 1) {
        cells += Element("th", "…");
        ++count;
      }
      cells += Element("th", Element(on_end ? "span on-end" : "span", ToString(columns[i])));
    }
    const Markup name = Element("th axis across", QuoteName(axes_[0]->name) + " →",
                                {{"colspan", absl::StrCat(count)}});
    return Element("tr", Element("td", {}) + name) + Element("tr", cells);
  }

  Markup Row(const std::string& title, const DimSizes& sizes, const std::vector<Wide>& columns) {
    Markup cells = Element("th", title);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (i > 0 && columns[i] > columns[i - 1] + 1) cells += Element("td", {});
      const DimSizes point = With(sizes, *axes_[0], columns[i]);
      const Look& look = LookAt(point);
      looks_.insert(look.style);
      DimSizes place;
      for (const InputDim* dim : axes_) place.emplace_back(dim->name, SizeOf(*dim, point));
      cells += Element(absl::StrCat("td cell ", look.style, point == example_ ? " example" : ""),
                       look.sign, {{"title", absl::StrCat(DimsText(place), ": ", look.meaning)}});
    }
    return Element("tr", cells);
  }

  Markup Caption() const {
    Markup text;
    for (const Look& look : {kWorks, kMayWork, kFails, kOutside}) {
      if (!looks_.contains(look.style)) continue;
      text += Element(absl::StrCat("span cell ", look.style), look.sign) + look.meaning;
    }
    text += Element("span cell fails example", kFails.sign) + "the counterexample.";
    DimSizes fixed;
    for (const InputDim& dim : analysis_.domain.dims) {
      const bool drawn = std::find(axes_.begin(), axes_.end(), &dim) != axes_.end();
      if (!drawn && dim.symbol != nullptr) fixed.emplace_back(dim.name, SizeOf(dim, example_));
    }
    if (!fixed.empty()) text += " With " + DimsText(fixed) + ".";
    if (!analysis_.contract.exact) {
      text += " The contract is not exact, so a size that it does not rule out may still fail.";
    } else if (analysis_.Count(Outcome::kRuntime) > 0) {
      text += " At a size that works, some contents may still fail.";
    }
    return Element("figcaption", text);
  }

  const Analysis& analysis_;
  const DimSizes& example_;
  const std::vector<DimSizes>& nearest_;
  std::vector<const InputDim*> axes_;  // Across, and perhaps down.
  Evaluator evaluator_;
  std::set<std::string> looks_;  // Those that occur.
};

}  // namespace

Markup SizeMapFigure(const Analysis& analysis, const Diagnostic& diagnostic) {
  const Analysis& own = analysis.ForChoice(diagnostic.finding.dtypes);
  if (!diagnostic.finding.counterexample || own.verdict == Verdict::kInvalid) return {};
  return SizeMap(own, diagnostic).Figure();
}

}  // namespace shapeproof::html
