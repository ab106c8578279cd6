#include "engine/formats/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "absl/base/config.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace shapeproof {
namespace {

// The most that the kernel maps on one fault.
constexpr size_t kHugePageBytes = size_t{2} << 20;

absl::Status LastError(const char* action) {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat("cannot ", action, " the file: ", std::strerror(error))};
}

// The rest of a mapping's last page is readable, so AddressSanitizer has to be told of it.
void GuardTail([[maybe_unused]] std::string_view bytes, [[maybe_unused]] bool guarded) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  const auto mark = guarded ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  mark(bytes.data() + bytes.size(), -bytes.size() % getpagesize());
#endif
}

}  // namespace

absl::StatusOr<std::shared_ptr<const MappedFile>> MappedFile::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe that nobody writes to would hang.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return LastError("open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };

  struct stat info = {};
  if (fstat(descriptor, &info) != 0) return LastError("read");
  if (S_ISDIR(info.st_mode)) return absl::InvalidArgumentError("it is a directory, not a file");
  if (!S_ISREG(info.st_mode)) return absl::InvalidArgumentError("it is not a regular file");

  const auto size = static_cast<size_t>(info.st_size);
  void* address = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) return LastError("map");
  GuardTail({static_cast<const char*>(address), size}, true);
  return std::shared_ptr<const MappedFile>(new MappedFile(address, size));
}

absl::StatusOr<std::shared_ptr<const MappedFile>> MappedFile::CopyOf(std::string_view bytes) {
  if (bytes.empty()) return std::shared_ptr<const MappedFile>(new MappedFile(nullptr, 0));
  // Evict() would wipe private pages.
  void* address =
      mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return LastError("copy");
  std::memcpy(address, bytes.data(), bytes.size());
  GuardTail({static_cast<const char*>(address), bytes.size()}, true);
  return std::shared_ptr<const MappedFile>(new MappedFile(address, bytes.size()));
}

MappedFile::~MappedFile() {
  GuardTail(bytes(), false);
  if (size_ > 0) munmap(address_, size_);
}

void MappedFile::SetReadAhead(bool enabled) const {
  if (size_ > 0) madvise(address_, size_, enabled ? MADV_NORMAL : MADV_RANDOM);
}

void MappedFile::Evict(std::string_view part) const {
  if (part.empty()) return;
  const auto offset = static_cast<size_t>(part.data() - bytes().data());
  const size_t begin = offset / kHugePageBytes * kHugePageBytes;
  const size_t end =
      std::min(size_, ((offset + part.size()) / kHugePageBytes + 1) * kHugePageBytes);
  madvise(static_cast<char*>(address_) + begin, end - begin, MADV_DONTNEED);
}

}  // namespace shapeproof
