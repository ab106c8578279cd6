#include "engine/backends/gpu/link.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/status_macros.h"

namespace shapeproof::gpu {
namespace {

// The flag's copy lies after these.
constexpr size_t kStagingBytes = size_t{8} << 20;
// One piece crosses the bus while the next is staged.
constexpr size_t kUploadPiece = size_t{1} << 20;
constexpr size_t kAlignment = 256;

absl::Status NeedsHost() { return absl::AbortedError("work that needs the host is not recorded"); }

}  // namespace

class Link::Replayer final : public Recording {
 public:
  Replayer(Link& link, std::unique_ptr<Recording> work, bool checks)
      : link_(link), work_(std::move(work)), checks_(checks) {}

  absl::Status Replay() override {
    link_.has_unread_checks_ |= checks_;
    return work_->Replay();
  }

 private:
  Link& link_;
  std::unique_ptr<Recording> work_;
  bool checks_;
};

absl::StatusOr<Link> Link::Open(Gpu& gpu) {
  SP_ASSIGN_OR_RETURN(auto pinned, gpu.AllocatePinned(kStagingBytes + sizeof(FailureFlag)));
  SP_ASSIGN_OR_RETURN(auto flag, gpu.Allocate(sizeof(FailureFlag)));
  SP_RETURN_IF_ERROR(gpu.Fill(flag.get(), 0xff, sizeof(FailureFlag)));
  return Link(gpu, std::move(pinned), std::move(flag));
}

absl::Status Link::Copy(const void* source, void* target, size_t bytes) {
  return gpu_->Copy(
      {static_cast<const char*>(source), bytes, static_cast<char*>(target), bytes, bytes});
}

absl::StatusOr<char*> Link::Stage(size_t bytes) {
  if (recording_) return NeedsHost();
  if (bytes > kStagingBytes - staged_) {
    SP_RETURN_IF_ERROR(gpu_->Wait());
    staged_ = 0;
  }
  char* place = static_cast<char*>(pinned_.get()) + staged_;
  staged_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return place;
}

absl::Status Link::Upload(const void* host, void* device, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kUploadPiece) {
    const size_t size = std::min(kUploadPiece, bytes - done);
    SP_ASSIGN_OR_RETURN(char* staged, Stage(size));
    std::memcpy(staged, static_cast<const char*>(host) + done, size);
    SP_RETURN_IF_ERROR(Copy(staged, static_cast<char*>(device) + done, size));
  }
  return absl::OkStatus();
}

absl::Status Link::Download(const void* device, void* host, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kStagingBytes) {
    const size_t size = std::min(kStagingBytes, bytes - done);
    SP_ASSIGN_OR_RETURN(char* staged, Stage(size));
    SP_RETURN_IF_ERROR(Copy(static_cast<const char*>(device) + done, staged, size));
    SP_RETURN_IF_ERROR(Settle());
    std::memcpy(static_cast<char*>(host) + done, staged, size);
  }
  return absl::OkStatus();
}

absl::Status Link::Settle() {
  if (recording_) return NeedsHost();
  auto* seen = reinterpret_cast<FailureFlag*>(static_cast<char*>(pinned_.get()) + kStagingBytes);
  if (has_unread_checks_) SP_RETURN_IF_ERROR(Copy(flag(), seen, sizeof(FailureFlag)));
  SP_RETURN_IF_ERROR(gpu_->Wait());
  staged_ = 0;
  if (std::exchange(has_unread_checks_, false) && seen->check != FailureFlag::kNone) {
    failure_ = seen->Read();
  }
  return failure_ ? absl::AbortedError("a check on the GPU has failed") : absl::OkStatus();
}

absl::StatusOr<std::optional<CheckFailure>> Link::TakeFailure() {
  const absl::Status settled = Settle();
  if (!failure_) {
    SP_RETURN_IF_ERROR(settled);
    return std::nullopt;
  }
  SP_RETURN_IF_ERROR(gpu_->Fill(flag(), 0xff, sizeof(FailureFlag)));
  return std::exchange(failure_, std::nullopt);
}

Guard Link::Checking(const DeferredCheck& check) {
  has_unread_checks_ = true;
  const ElementRanges& ranges = check.ranges;
  const int period = static_cast<int>(ranges.low.size());
  Guard guard = {flag(), static_cast<uint32_t>(check.number), period, ranges.forbidden};
  for (int i = 0; i < kMaxDeferredRanges; ++i) {
    guard.low[i] = ranges.low[i % period];
    guard.high[i] = ranges.high[i % period];
  }
  return guard;
}

absl::StatusOr<std::unique_ptr<Recording>> Link::Record(absl::FunctionRef<absl::Status()> work) {
  SP_RETURN_IF_ERROR(gpu_->BeginRecording());
  const bool had_unread_checks = std::exchange(has_unread_checks_, false);
  recording_ = true;
  const absl::Status asked = work();
  recording_ = false;
  const bool checks = std::exchange(has_unread_checks_, had_unread_checks);
  absl::StatusOr<std::unique_ptr<Recording>> recorded = gpu_->EndRecording();
  SP_RETURN_IF_ERROR(asked);
  SP_RETURN_IF_ERROR(recorded.status());
  return std::make_unique<Replayer>(*this, *std::move(recorded), checks);
}

}  // namespace shapeproof::gpu
