#include "engine/runtime/recordings.h"

#include <algorithm>

namespace shapeproof {
namespace {

constexpr size_t kMaxEntries = 64;

}  // namespace

Recordings::Entry& Recordings::For(const std::vector<int64_t>& key) {
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
  } else {
    if (entries_.size() == kMaxEntries) entries_.pop_back();
    entries_.push_front({key});
  }
  return entries_.front();
}

}  // namespace shapeproof
