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

namespace shapeproof {
namespace {

namespace fs = std::filesystem;

// The functions here return 0 or an errno.

int WriteAll(int descriptor, std::string_view rest) {
  while (!rest.empty()) {
    const ssize_t written = write(descriptor, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) rest.remove_prefix(written);
  }
  return 0;
}

int WriteAndClose(int descriptor, std::string_view contents) {
  const int error = WriteAll(descriptor, contents);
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

int Replace(fs::path target, std::optional<mode_t> mode, std::string_view contents) {
  if (const int error = FollowLinks(target)) return error;
  fs::path temporary;
  int descriptor = -1;
  for (int attempt = 0; descriptor < 0; ++attempt) {
    temporary = target.parent_path() / absl::StrCat(".shapeproof-", getpid(), "-", attempt, ".tmp");
    descriptor =
        open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode.value_or(0666));
    if (descriptor < 0 && errno != EEXIST) return errno;
  }
  // The umask applies to a new file, not to the mode that an old one had.
  if (mode) fchmod(descriptor, *mode);
  int error = WriteAndClose(descriptor, contents);
  if (error == 0 && rename(temporary.c_str(), target.c_str()) != 0) error = errno;
  if (error != 0) unlink(temporary.c_str());
  return error;
}

int Write(const std::string& path, std::string_view contents) {
  struct stat target = {};
  if (stat(path.c_str(), &target) != 0) return Replace(path, std::nullopt, contents);

  // /dev/stdout may lead to a regular file that the shell holds open, which must not be replaced.
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream = {};
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == target.st_dev &&
        stream.st_ino == target.st_ino) {
      return WriteAll(descriptor, contents);
    }
  }
  if (S_ISREG(target.st_mode) && !path.starts_with("/dev/fd/") && !path.starts_with("/proc/")) {
    // Renaming would get past a file's write protection.
    if (access(path.c_str(), W_OK) != 0) return errno;
    return Replace(path, target.st_mode & 0777, contents);
  }
  const int descriptor = open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  return descriptor < 0 ? errno : WriteAndClose(descriptor, contents);
}

}  // namespace

absl::Status WriteFileWhole(const std::string& path, const std::string& contents) {
  const int error = Write(path, contents);
  if (error == 0) return absl::OkStatus();
  return {absl::ErrnoToStatusCode(error),
          absl::StrCat(path, ": cannot write the file: ", std::strerror(error))};
}

}  // namespace shapeproof
