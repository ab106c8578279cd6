#include "engine/formats/input_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace shapeproof {
namespace {

constexpr size_t kPieceBytes = size_t{256} << 10;

std::atomic<rlim_t> held_descriptors = 0;

// A file that is held open outlives its name. But a model may have a file for each weight, and most
// of the process's descriptors are not ours to use.
bool MayHoldAnother() {
  rlimit limit = {};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && held_descriptors < limit.rlim_cur / 4;
}

// Without O_NONBLOCK, opening a pipe that nobody writes to would hang.
int OpenToRead(const std::string& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

absl::Status LastError(const char* action) {
  const int error = errno;
  return {error == ENOENT ? absl::StatusCode::kNotFound : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", action, " the file: ", std::strerror(error))};
}

absl::Status Changed() {
  return absl::DataLossError("the file has changed since it was opened; load it again");
}

// Not by the time of the last change of status, which renaming or removing the file sets too.
bool IsSameVersion(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino && a.st_size == b.st_size &&
         a.st_mtim.tv_sec == b.st_mtim.tv_sec && a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

absl::Status ReadVersion(int descriptor, const struct stat& version, size_t offset, size_t size,
                         char* to) {
  for (size_t done = 0; done < size;) {
    const ssize_t count =
        pread(descriptor, to + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) return Changed();
    if (count < 0 && errno != EINTR) return LastError("read");
    if (count > 0) done += count;
  }
  // A write sets the time before it changes a byte, so this comes last.
  struct stat now = {};
  if (fstat(descriptor, &now) != 0) return LastError("read");
  return IsSameVersion(now, version) ? absl::OkStatus() : Changed();
}

}  // namespace

absl::StatusOr<std::shared_ptr<const InputFile>> InputFile::Open(const std::string& path) {
  const int descriptor = OpenToRead(path);
  if (descriptor < 0) return LastError("open");
  absl::Cleanup closer = [descriptor] { close(descriptor); };

  struct stat info = {};
  if (fstat(descriptor, &info) != 0) return LastError("read");
  if (S_ISDIR(info.st_mode)) return absl::InvalidArgumentError("it is a directory, not a file");
  if (!S_ISREG(info.st_mode)) return absl::InvalidArgumentError("it is not a regular file");

  std::error_code ignored;
  const bool hold = MayHoldAnother();
  std::shared_ptr<const InputFile> file(
      new InputFile(std::filesystem::absolute(path, ignored), hold ? descriptor : -1, info));
  if (hold) {
    ++held_descriptors;
    std::move(closer).Cancel();
  }
  return file;
}

InputFile::~InputFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  --held_descriptors;
}

absl::Status InputFile::Read(size_t offset, size_t size, void* to) const {
  auto* const bytes = static_cast<char*>(to);
  if (descriptor_ >= 0) return ReadVersion(descriptor_, opened_, offset, size, bytes);
  const int descriptor = OpenToRead(path_);
  if (descriptor < 0) return errno == ENOENT ? Changed() : LastError("open");
  const absl::Cleanup closer = [descriptor] { close(descriptor); };
  return ReadVersion(descriptor, opened_, offset, size, bytes);
}

absl::Status InputFile::ReadInPieces(size_t offset, size_t size, const TakeBytes& take) const {
  std::string piece;
  for (size_t done = 0; done < size; done += piece.size()) {
    piece.resize(std::min(kPieceBytes, size - done));
    SP_RETURN_IF_ERROR(Read(offset + done, piece.size(), piece.data()));
    SP_RETURN_IF_ERROR(take(piece));
  }
  return absl::OkStatus();
}

bool InputFile::HasSameBytes(const InputFile& other) const {
  if (IsSameVersion(opened_, other.opened_)) return true;
  size_t offset = 0;
  std::string theirs;
  const auto compare = [&](std::string_view ours) {
    theirs.resize(ours.size());
    SP_RETURN_IF_ERROR(other.Read(offset, theirs.size(), theirs.data()));
    offset += ours.size();
    return ours == theirs ? absl::OkStatus() : absl::CancelledError();
  };
  return size() == other.size() && ReadInPieces(0, size(), compare).ok();
}

absl::StatusOr<std::string> ReadWholeFile(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto file, InputFile::Open(path));
  std::string contents(file->size(), '\0');
  SP_RETURN_IF_ERROR(file->Read(0, contents.size(), contents.data()));
  return contents;
}

}  // namespace shapeproof
