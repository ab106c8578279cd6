#include "engine/formats/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "base/held_signals.h"

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

// The functions here return 0 or an errno.

// Writes all that a file is to hold.
using Contents = std::function<int(int descriptor)>;

int WriteAll(int descriptor, std::string_view rest) {
  while (!rest.empty()) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) rest.remove_prefix(written);
  }
  return 0;
}

int WriteAndClose(int descriptor, const Contents& contents) {
  const int error = contents(descriptor);
  return close(descriptor) != 0 && error == 0 ? errno : error;
}

int FollowLinks(fs::path& path) {
  constexpr int kMaxLinks = 40;
  for (int step = 0; step < kMaxLinks; ++step) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) return 0;
    path = path.parent_path() / target;
  }
  return ELOOP;
}

// Finds a name beside `target` that `claim` can make a file of.
template <typename Claim>
int ClaimTemporary(const fs::path& target, fs::path& temporary, const Claim& claim) {
  for (int attempt = 0;; ++attempt) {
    temporary = target.parent_path() / absl::StrCat(".shapeproof-", getpid(), "-", attempt, ".tmp");
    if (claim(temporary.c_str())) return 0;
    if (errno != EEXIST) return errno;
  }
}

int Fill(int descriptor, std::optional<mode_t> mode, const Contents& contents) {
  // The umask applies to a new file, not to the mode that an old one had.
  if (mode) fchmod(descriptor, *mode);
  if (const int error = contents(descriptor)) return error;
  // Otherwise the new name could reach the disk before the contents do.
  return fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
}

fs::path FolderOf(const fs::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

// The file is in place by now, and a folder that may be written need not be readable.
void FlushName(const fs::path& file) {
  const int folder = open(FolderOf(file).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  fsync(folder);
  close(folder);
}

// Puts the temporary file in the target's place, unless there was an error.
int Settle(int error, int descriptor, const fs::path& temporary, const fs::path& target) {
  if (close(descriptor) != 0 && error == 0) error = errno;
  if (error == 0 && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) unlink(temporary.c_str());
  if (error == 0) FlushName(target);
  return error;
}

// The file has no name until it is whole, so even a killed process leaves no part of it. Empty
// where the system cannot do that.
std::optional<int> ReplaceByUnnamed(const fs::path& target, std::optional<mode_t> mode,
                                    const Contents& contents) {
  const int descriptor =
      open(FolderOf(target).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode.value_or(0666));
  if (descriptor < 0) return std::nullopt;
  if (const int error = Fill(descriptor, mode, contents)) {
    close(descriptor);
    return error;
  }
  const HeldSignals held;
  const std::string self = absl::StrCat("/proc/self/fd/", descriptor);
  const auto link = [&](const char* name) {
    return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
  };
  fs::path temporary;
  if (ClaimTemporary(target, temporary, link) == 0) return Settle(0, descriptor, temporary, target);
  close(descriptor);
  return std::nullopt;
}

int Replace(fs::path target, std::optional<mode_t> mode, const Contents& contents) {
  if (const int error = FollowLinks(target)) return error;
  if (const std::optional<int> error = ReplaceByUnnamed(target, mode, contents)) return *error;
  const HeldSignals held;
  int descriptor = -1;
  const auto create = [&](const char* name) {
    descriptor = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode.value_or(0666));
    return descriptor >= 0;
  };
  fs::path temporary;
  if (const int error = ClaimTemporary(target, temporary, create)) return error;
  return Settle(Fill(descriptor, mode, contents), descriptor, temporary, target);
}

// /dev/stdout may lead to a regular file that the shell holds open, which must not be replaced.
std::optional<int> StandardStreamOf(const struct stat& target) {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream = {};
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == target.st_dev &&
        stream.st_ino == target.st_ino) {
      return descriptor;
    }
  }
  return std::nullopt;
}

int Write(const std::string& path, const Contents& contents) {
  struct stat target = {};
  if (stat(path.c_str(), &target) != 0) return Replace(path, std::nullopt, contents);
  if (const std::optional<int> stream = StandardStreamOf(target)) return contents(*stream);
  if (S_ISREG(target.st_mode) && !IsStream(path)) {
    // Renaming would get past a file's write protection.
    if (access(path.c_str(), W_OK) != 0) return errno;
    return Replace(path, target.st_mode & 0777, contents);
  }
  const int descriptor = open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  return descriptor < 0 ? errno : WriteAndClose(descriptor, contents);
}

absl::Status WriteStatus(const std::string& path, int error) {
  if (error == 0) return absl::OkStatus();
  return {error == EEXIST ? absl::StatusCode::kAlreadyExists : absl::StatusCode::kUnavailable,
          absl::StrCat(path, ": cannot write the file: ", std::strerror(error))};
}

// Empty if it cannot be known.
fs::path FinalPath(fs::path path) {
  std::error_code error;
  return FollowLinks(path) == 0 ? fs::weakly_canonical(fs::absolute(path, error), error) : "";
}

}  // namespace

absl::Status WriteFileWhole(const std::string& path, const std::string& contents) {
  return WriteFileInPieces(path, [&](const TakeBytes& append) { return append(contents); });
}

absl::Status WriteFileInPieces(
    const std::string& path, const std::function<absl::Status(const TakeBytes& append)>& produce) {
  absl::Status not_produced;
  const int error = Write(path, [&](int descriptor) {
    int not_written = 0;
    const absl::Status status = produce([&](std::string_view piece) {
      not_written = WriteAll(descriptor, piece);
      return WriteStatus(path, not_written);
    });
    if (not_written != 0 || status.ok()) return not_written;
    not_produced = status;
    return ECANCELED;
  });
  return not_produced.ok() ? WriteStatus(path, error) : not_produced;
}

absl::Status WriteNewFile(const std::string& path, const std::string& contents) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  const auto write_all = [&](int to) { return WriteAll(to, contents); };
  return WriteStatus(path, descriptor < 0 ? errno : WriteAndClose(descriptor, write_all));
}

absl::Status FlushNewFiles(const std::string& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const auto flush = [](int inside) { return syncfs(inside) == 0 ? 0 : errno; };
  return WriteStatus(folder, descriptor < 0 ? errno : WriteAndClose(descriptor, flush));
}

bool IsStream(const std::string& path) {
  struct stat target = {};
  if (stat(path.c_str(), &target) != 0 || S_ISDIR(target.st_mode)) return false;
  return !S_ISREG(target.st_mode) || StandardStreamOf(target) || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/");
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code error;
  if (fs::equivalent(a, b, error)) return true;
  const fs::path final_a = FinalPath(a);
  return !final_a.empty() && final_a == FinalPath(b);
}

}  // namespace shapeproof
