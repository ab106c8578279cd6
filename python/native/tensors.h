// Tensors, sequences and maps, between Python and the library.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <optional>
#include <shapeproof/session.hpp>
#include <vector>

namespace shapeproof::python {

// Another library's tensor, which stays alive as long as this or a Tensor made from it.
class View {
 public:
  using Array = nanobind::ndarray<nanobind::ro>;

  explicit View(const Array& array);
  // Takes the array's bytes for a dense tensor of a dtype that NumPy cannot export.
  View(const Array& bytes, uint8_t code, uint8_t bits, std::vector<int64_t> shape);
  // Of a NumPy array of strings, which only Share reads.
  static View OfStrings(nanobind::object array, std::vector<int64_t> shape);

  DLTensor Describe() const;
  api::Tensor Share() const;

 private:
  View() = default;

  std::shared_ptr<Array> array_;
  nanobind::object strings_;
  DLDataType dtype_ = {kDLOpaqueHandle, 8, 1};
  std::optional<std::vector<int64_t>> shape_;
};

// The inputs of one run. They may refer to Python's arrays for as long as this lasts.
class Feed {
 public:
  // view_of(name, value) is asked for whatever is not a plain array of the type `ndarray`. It gives
  // a View, a list of them for a sequence, a pair for a map's keys and values, or None.
  Feed(const nanobind::dict& values, nanobind::handle ndarray, const nanobind::callable& view_of);

  api::Tensors tensors;
  api::Containers containers;

 private:
  struct ReleaseBuffer {
    void operator()(Py_buffer* buffer) const;
  };

  bool AddPlain(const std::string& name, nanobind::handle array, bool is_bf16 = false);
  void Add(const std::string& name, const nanobind::object& views);

  std::vector<std::unique_ptr<Py_buffer, ReleaseBuffer>> buffers_;
};

// By name, in ONNX Runtime's forms: arrays, lists of arrays, dicts, lists of dicts and None. A
// tensor of a dtype that NumPy lacks is a tuple of its dtype, its shape and its bytes.
nanobind::dict Export(const api::Tensors& tensors, const api::Containers& containers = {});
// For each, its name, its type and its shape. A type is a dtype, in "seq()" and "optional()".
nanobind::list Export(const std::vector<api::ValueType>& types);

void BindTensors(nanobind::module_& module);

}  // namespace shapeproof::python
