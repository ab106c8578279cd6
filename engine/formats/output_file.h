#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "engine/formats/input_file.h"

namespace shapeproof {

// Leaves either all of `contents` at `path` or what was there before, even if the power fails. A
// symbolic link is followed. A stream is written to directly.
absl::Status WriteFileWhole(const std::string& path, const std::string& contents);
// The same, with what `produce` appends. It may be asked to start again.
absl::Status WriteFileInPieces(const std::string& path,
                               const std::function<absl::Status(const TakeBytes& append)>& produce);

// For a file that nothing relies on yet: it is not flushed, and an error may leave a part of it.
// kAlreadyExists if the name is taken, even by a link that leads nowhere.
absl::Status WriteNewFile(const std::string& path, const std::string& contents);
// Flushes such files in a folder at once, which for thousands is much faster than one by one.
absl::Status FlushNewFiles(const std::string& folder);

// Whether it is a pipe, a device, or a file that is reached by its descriptor, as /dev/stdout is.
bool IsStream(const std::string& path);
// Whether both lead to one file, or would once it is written.
bool IsSameFile(const std::string& a, const std::string& b);

}  // namespace shapeproof
