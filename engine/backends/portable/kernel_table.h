#pragma once

#include <map>

#include "base/status_macros.h"
#include "engine/backends/portable/element.h"
#include "engine/backends/portable/launch.h"

namespace shapeproof {

// A back end's kernels, under the full names that the operators have in ops/registry.h, or under
// those of the steps in fused_steps.h.
//
// A *maker* is called as `make(backend, request, options...)`. It gives a kernel, or an empty one
// to decline, as for a dtype that it lacks. An operator's makers are asked in the order of adding.
template <typename Backend, typename Made = std::unique_ptr<Kernel>>
class KernelTable {
 public:
  explicit KernelTable(void (*fill)(KernelTable&)) { fill(*this); }

  template <typename Make, typename... Options>
  void Add(std::initializer_list<const char*> names, Make make, Options... options) {
    const Maker maker = [=](Backend& backend, const KernelRequest& request) {
      return AsMade(make(backend, request, options...));
    };
    for (const char* name : names) makers_[name].push_back(maker);
  }

  // Each operator has an option of its own.
  template <typename Option, typename Make>
  void AddEach(Make make, absl::Span<const std::pair<const char*, Option>> entries) {
    for (const auto& [name, option] : entries) Add({name}, make, option);
  }

  // Empty if every maker declines. The backend outlives the kernel.
  absl::StatusOr<Made> Find(Backend& backend, const KernelRequest& request) const {
    const auto found = makers_.find(QualifiedName(request));
    if (found == makers_.end() || request.output_dtypes.empty()) return Made();
    for (const Maker& make : found->second) {
      SP_ASSIGN_OR_RETURN(Made made, make(backend, request));
      if (made) return made;
    }
    return Made();
  }

  // The same, with kUnimplemented in place of an empty kernel.
  absl::StatusOr<Made> Create(Backend& backend, const KernelRequest& request) const {
    absl::StatusOr<Made> made = Find(backend, request);
    if (made.ok() && !*made) return NoKernelError(request);
    return made;
  }

  std::vector<std::string> Names() const {
    std::vector<std::string> names;
    names.reserve(makers_.size());
    for (const auto& [name, makers] : makers_) names.push_back(name);
    return names;
  }

 private:
  using Maker = std::function<absl::StatusOr<Made>(Backend&, const KernelRequest&)>;

  template <typename Result>
  static absl::StatusOr<Made> AsMade(Result result) {
    if constexpr (!std::is_same_v<Result, LaunchFunction>) {
      return result;
    } else if constexpr (std::is_aggregate_v<Made>) {
      return Made{std::move(result)};
    } else {
      return KernelOf(std::move(result));
    }
  }

  std::map<std::string, std::vector<Maker>> makers_;
};

// The maker of a kernel that runs the functor which `describe` makes of each call.
template <typename Describe>
auto AtAnyDType(Describe describe) {
  return [=](auto& launcher, const KernelRequest&) { return Launching(launcher, describe); };
}

// The same for one that moves elements like those of this input, if they are of whole bytes.
// `describe` may take the attributes too.
template <typename Describe>
auto Moving(Describe describe, size_t input = 0) {
  return [=](auto& launcher, const KernelRequest& request) -> LaunchFunction {
    if (ElementBytes(InputDType(request, input)) == 0) return nullptr;
    if constexpr (std::is_invocable_v<Describe, const KernelCall&>) {
      return Launching(launcher, describe);
    } else {
      return Launching(launcher,
                       [describe, attributes = AttributesOf(request)](const KernelCall& call) {
                         return describe(call, attributes);
                       });
    }
  };
}

}  // namespace shapeproof
