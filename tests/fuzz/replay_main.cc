// Tries each file that is named, and prints those that the parser refuses.

#include <cstdio>
#include <string>

#include "base/text.h"
#include "engine/formats/model_file.h"
#include "tests/fuzz/target.h"

int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) {
    const auto file = shapeproof::ModelFile::Whole(paths[i]);
    const absl::Status status = file.ok() ? shapeproof::fuzz::Try((*file)->bytes()) : file.status();
    if (status.ok()) continue;
    std::printf("%s: %s\n", paths[i], shapeproof::Printable(std::string(status.message())).c_str());
  }
  return 0;
}
