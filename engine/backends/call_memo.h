#pragma once

#include <memory>
#include <type_traits>

namespace shapeproof {

// Keeps what a kernel has worked out from one call, until the call's shapes, params or addresses
// change. It must not depend on the operands' elements, or hold scratch memory.
class CallMemo {
 public:
  CallMemo() = default;
  // A copy of a call is made in order to be changed, so it remembers nothing.
  CallMemo(const CallMemo& /*other*/) {}
  CallMemo& operator=(const CallMemo& other) {
    if (this != &other) watched_ = fresh_ = false;
    return *this;
  }

  // The result of `make()`, which runs only if the call has changed. Call it once in a launch:
  // there is room for one result.
  template <typename Make>
  const auto& Get(const Make& make) {
    using Result = std::remove_cvref_t<decltype(make())>;
    static char maker;
    if (maker_ != &maker) {
      result_ = std::make_shared<Result>(make());
      maker_ = &maker;
    } else if (!fresh_) {
      *static_cast<Result*>(result_.get()) = make();
    }
    fresh_ = watched_;
    return *static_cast<const Result*>(result_.get());
  }

  // For the owner of the call, after each change to it. Until the first, nothing is remembered.
  void CallChanged() {
    watched_ = true;
    fresh_ = false;
  }

 private:
  std::shared_ptr<void> result_;
  const void* maker_ = nullptr;
  bool watched_ = false;
  bool fresh_ = false;
};

}  // namespace shapeproof
