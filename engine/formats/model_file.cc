#include "engine/formats/model_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/base/config.h"
#include "base/status_macros.h"
#include "engine/formats/onnx/outline.h"

#ifdef ABSL_HAVE_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace shapeproof {
namespace {

// The most that the kernel maps on one fault.
constexpr size_t kHugePageBytes = size_t{2} << 20;

// The rest of a mapping's last page is readable, so AddressSanitizer has to be told of it.
void GuardTail([[maybe_unused]] std::string_view bytes, [[maybe_unused]] bool guarded) {
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
  const auto mark = guarded ? __asan_poison_memory_region : __asan_unpoison_memory_region;
  mark(bytes.data() + bytes.size(), -bytes.size() % getpagesize());
#endif
}

}  // namespace

absl::StatusOr<std::shared_ptr<ModelFile>> ModelFile::OfZeros(size_t size, int sharing) {
  std::shared_ptr<ModelFile> file(new ModelFile());
  if (size == 0) return file;
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return absl::ResourceExhaustedError("out of memory for the file");
  file->address_ = static_cast<char*>(address);
  file->size_ = size;
  GuardTail(file->bytes(), true);
  return file;
}

absl::StatusOr<std::shared_ptr<const ModelFile>> ModelFile::Whole(const std::string& path) {
  SP_ASSIGN_OR_RETURN(const auto source, InputFile::Open(path));
  // Evict() would wipe private pages.
  SP_ASSIGN_OR_RETURN(auto file, OfZeros(source->size(), MAP_SHARED));
  SP_RETURN_IF_ERROR(source->Read(0, file->size_, file->address_));
  file->path_ = source->absolute_path();
  return file;
}

absl::StatusOr<std::shared_ptr<const ModelFile>> ModelFile::Outline(const std::string& path) {
  SP_ASSIGN_OR_RETURN(auto source, InputFile::Open(path));
  SP_ASSIGN_OR_RETURN(auto file, OfZeros(source->size(), MAP_PRIVATE | MAP_NORESERVE));
  // Huge pages would fill the gaps.
  madvise(file->address_, file->size_, MADV_NOHUGEPAGE);
  SP_RETURN_IF_ERROR(ReadOnnxOutline(*source, file->address_));
  file->path_ = source->absolute_path();
  file->source_ = std::move(source);
  return file;
}

absl::StatusOr<std::shared_ptr<const ModelFile>> ModelFile::CopyOf(std::string_view bytes) {
  SP_ASSIGN_OR_RETURN(auto file, OfZeros(bytes.size(), MAP_SHARED));
  std::ranges::copy(bytes, file->address_);
  return file;
}

ModelFile::~ModelFile() {
  GuardTail(bytes(), false);
  if (size_ > 0) munmap(address_, size_);
}

absl::Status ModelFile::Read(std::string_view part, void* to) const {
  if (!is_whole()) return source_->Read(part.data() - address_, part.size(), to);
  std::ranges::copy(part, static_cast<char*>(to));
  return absl::OkStatus();
}

absl::StatusOr<std::string> ModelFile::Read(std::string_view part) const {
  std::string contents(part.size(), '\0');
  SP_RETURN_IF_ERROR(Read(part, contents.data()));
  return contents;
}

absl::Status ModelFile::ReadInPieces(std::string_view part, const TakeBytes& take) const {
  return is_whole() ? take(part) : source_->ReadInPieces(part.data() - address_, part.size(), take);
}

void ModelFile::Evict(std::string_view part) const {
  if (part.empty() || !is_whole()) return;
  const auto offset = static_cast<size_t>(part.data() - address_);
  const size_t begin = offset / kHugePageBytes * kHugePageBytes;
  const size_t end =
      std::min(size_, ((offset + part.size()) / kHugePageBytes + 1) * kHugePageBytes);
  madvise(address_ + begin, end - begin, MADV_DONTNEED);
}

}  // namespace shapeproof
