#include "python/native/tensors.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <cstring>

#include "python/native/text.h"

namespace shapeproof::python {
namespace {

namespace nb = nanobind;

// Bytes that are no UTF-8 come back as they went.
constexpr const char* kStrayBytes = "surrogateescape";

nb::object Checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

nb::object Decoded(std::string_view text) {
  return Checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), kStrayBytes));
}

// As in ONNX Runtime, what is no string counts as str() spells it. `kept` holds the bytes.
std::string_view Encoded(nb::handle item, std::vector<nb::object>& kept) {
  if (PyBytes_Check(item.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(item);
    return {bytes.c_str(), bytes.size()};
  }
  if (!PyUnicode_Check(item.ptr())) item = kept.emplace_back(nb::str(item));
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(item.ptr(), &size))
    return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  return Encoded(
      kept.emplace_back(Checked(PyUnicode_AsEncodedString(item.ptr(), "utf-8", kStrayBytes))),
      kept);
}

// An output's memory, for NumPy to make an array on.
struct Memory {
  api::Tensor tensor;
  int64_t bytes;
};

int LendMemory(PyObject* self, Py_buffer* buffer, int flags) {
  const Memory& memory = *nb::inst_ptr<Memory>(self);
  return PyBuffer_FillInfo(buffer, self, memory.tensor.data(), memory.bytes, /*readonly=*/0, flags);
}

// These are looked up as the module loads, and never let go of.
struct NumPy {
  struct DType {
    nb::handle object;  // Null for one that NumPy lacks.
    int64_t bytes = 0;
  };

  void Load() {
    using enum api::DType;
    const nb::module_ numpy = nb::module_::import_("numpy");
    ndarray = nb::object(numpy.attr("ndarray")).release();
    const std::pair<api::DType, const char*> codes[] = {
        {kBool, "?"}, {kI8, "i1"},  {kI16, "i2"}, {kI32, "i4"},   {kI64, "i8"},
        {kU8, "u1"},  {kU16, "u2"}, {kU32, "u4"}, {kU64, "u8"},   {kF16, "f2"},
        {kF32, "f4"}, {kF64, "f8"}, {kC64, "c8"}, {kC128, "c16"}, {kString, "O"}};
    const auto add = [&](api::DType dtype, const auto& code) {
      const nb::handle object = numpy.attr("dtype")(code).release();
      dtypes[static_cast<uint8_t>(dtype)] = {object, nb::cast<int64_t>(object.attr("itemsize"))};
    };
    for (const auto& [dtype, code] : codes) add(dtype, code);
    add(kBF16, nb::module_::import_("ml_dtypes").attr("bfloat16"));
  }

  nb::handle Of(api::DType dtype) const { return dtypes[static_cast<uint8_t>(dtype)].object; }

  nb::handle ndarray;
  std::array<DType, 256> dtypes;
};

NumPy& TheNumPy() {
  static NumPy numpy;
  return numpy;
}

int64_t PackedBytes(const api::Tensor& tensor) {
  DLManagedTensor* managed = tensor.ToDLPack();
  const int bits = managed->dl_tensor.dtype.bits;
  managed->deleter(managed);
  return (tensor.size() * bits + 7) / 8;
}

nb::object ArrayOfStrings(const api::Tensor& tensor) {
  const NumPy& numpy = TheNumPy();
  nb::object array = numpy.ndarray(tensor.shape(), numpy.Of(tensor.dtype()));
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_CONTIG | PyBUF_FORMAT) != 0)
    throw nb::python_error();
  auto** slot = static_cast<PyObject**>(buffer.buf);
  PyBuffer_Release(&buffer);
  for (const std::string_view text : tensor.strings()) {
    const nb::object none = nb::steal(std::exchange(*slot++, Decoded(text).release().ptr()));
  }
  return array;
}

// The bytes of a tensor are copied only if an earlier array has them too, as when one output is a
// view of another.
class ArrayMaker {
 public:
  nb::object operator()(const api::Tensor& tensor, bool may_be_shared) {
    if (tensor.dtype() == api::DType::kString) return ArrayOfStrings(tensor);
    const NumPy& numpy = TheNumPy();
    const auto& [dtype, bytes] = numpy.dtypes[static_cast<uint8_t>(tensor.dtype())];
    Memory memory = {tensor, dtype ? tensor.size() * bytes : PackedBytes(tensor)};
    if (may_be_shared) Separate(memory);
    if (dtype) return numpy.ndarray(tensor.shape(), dtype, std::move(memory));
    return nb::make_tuple(ToString(tensor.dtype()), tensor.shape(), std::move(memory));
  }

 private:
  void Separate(Memory& memory) {
    const auto begin = reinterpret_cast<uintptr_t>(memory.tensor.data()),
               end = begin + memory.bytes;
    const auto overlaps = [&](auto other) { return begin < other.second && other.first < end; };
    if (std::ranges::any_of(taken_, overlaps)) {
      const api::Tensor copy(memory.tensor.dtype(), memory.tensor.shape());
      std::memcpy(copy.data(), memory.tensor.data(), memory.bytes);
      memory.tensor = copy;
    }
    taken_.emplace_back(begin, end);
  }

  std::vector<std::pair<uintptr_t, uintptr_t>> taken_;
};

// The keys with their places, in the order that ONNX Runtime's dicts have: that of the keys.
std::vector<std::pair<nb::object, size_t>> SortedKeys(const api::Tensor& keys) {
  std::vector<std::pair<nb::object, size_t>> sorted(keys.size());
  const auto sort = [&](const auto& list, const auto& make) {
    for (size_t i = 0; i < sorted.size(); ++i) sorted[i] = {make(list[i]), i};
    std::ranges::sort(sorted, {},
                      [&](const auto& key) { return std::pair(list[key.second], key.second); });
  };
  if (keys.dtype() == api::DType::kString) {
    sort(keys.strings(), Decoded);
  } else {
    sort(keys.elements<int64_t>(), [](int64_t key) { return nb::int_(key); });
  }
  return sorted;
}

nb::object DictOf(const api::Map& map) {
  const nb::object values = ArrayMaker()(map.values, /*may_be_shared=*/false).attr("tolist")();
  nb::dict dict;
  for (const auto& [key, place] : SortedKeys(map.keys)) dict[key] = values[place];
  return dict;
}

// Only ZipMap makes a sequence of maps, and its values are f32.
nb::object DictsOf(const api::Map& maps) {
  const auto keys = SortedKeys(maps.keys);
  const float* scores = maps.values.elements<float>().data();
  nb::list dicts;
  nb::object last;
  for (int64_t row = 0; row < maps.values.shape()[0]; ++row, scores += keys.size()) {
    // A copy has its keys in place already.
    last = Checked(row == 0 ? PyDict_New() : PyDict_Copy(last.ptr()));
    for (const auto& [key, place] : keys) {
      const nb::object score = Checked(PyFloat_FromDouble(scores[place]));
      if (PyDict_SetItem(last.ptr(), key.ptr(), score.ptr()) != 0) throw nb::python_error();
    }
    dicts.append(last);
  }
  return dicts;
}

nb::object ArrayOfCache(const api::Cache& cache) {
  const nb::object all = ArrayMaker()(cache.memory, /*may_be_shared=*/false);
  std::vector<int64_t> shape = cache.memory.shape();
  shape.end()[-2] = cache.length;
  return TheNumPy().ndarray(shape, all.attr("dtype"), all.attr("base"), 0, all.attr("strides"));
}

// If the array is the first rows of matrices that lie evenly apart, how many rows apart they are.
std::optional<int64_t> RoomOf(const Py_buffer& array) {
  const int rows = array.ndim - 2;
  if (rows < 1 || array.len == 0) return std::nullopt;
  const int64_t row_bytes = array.shape[rows + 1] * array.itemsize;
  if (array.strides[rows + 1] != array.itemsize || array.strides[rows] != row_bytes)
    return std::nullopt;
  int64_t pitch = 0, matrices = 1;
  for (int axis = rows - 1; axis >= 0; matrices *= array.shape[axis--]) {
    if (matrices == 1) pitch = array.strides[axis];
    if (array.shape[axis] > 1 && array.strides[axis] != pitch * matrices) return std::nullopt;
  }
  if (pitch % row_bytes != 0 || pitch / row_bytes < array.shape[rows]) return std::nullopt;
  return pitch / row_bytes;
}

nb::object ObjectOf(const api::Container& container) {
  if (const auto* cache = std::get_if<api::Cache>(&container)) return ArrayOfCache(*cache);
  if (const auto* map = std::get_if<api::Map>(&container)) {
    return map->values.shape().size() == 1 ? DictOf(*map) : DictsOf(*map);
  }
  const auto* sequence = std::get_if<api::Sequence>(&container);
  if (sequence == nullptr) return nb::none();
  nb::list arrays;
  for (const api::Tensor& tensor : *sequence)
    arrays.append(ArrayMaker()(tensor, /*may_be_shared=*/false));
  return arrays;
}

}  // namespace

View::View(const Array& array)
    : array_(std::make_shared<Array>(array)),
      dtype_{array.dtype().code, array.dtype().bits, array.dtype().lanes} {}

View::View(const Array& bytes, uint8_t code, uint8_t bits, std::vector<int64_t> shape)
    : array_(std::make_shared<Array>(bytes)), dtype_{code, bits, 1}, shape_(std::move(shape)) {}

View View::OfStrings(nb::object array, std::vector<int64_t> shape) {
  View view;
  view.strings_ = std::move(array);
  view.shape_ = std::move(shape);
  return view;
}

DLTensor View::Describe() const {
  DLTensor tensor = {strings_.ptr(), {kDLCPU, 0}, 0, dtype_, nullptr, nullptr, 0};
  if (array_ != nullptr) {
    tensor.data = array_->data_handle();
    tensor.device = {static_cast<DLDeviceType>(array_->device_type()), array_->device_id()};
    tensor.byte_offset = array_->byte_offset();
  }
  tensor.ndim = static_cast<int>(shape_ ? shape_->size() : array_->ndim());
  tensor.shape = const_cast<int64_t*>(shape_ ? shape_->data() : array_->shape_ptr());
  tensor.strides = const_cast<int64_t*>(shape_ ? nullptr : array_->stride_ptr());
  return tensor;
}

api::Tensor View::Share() const {
  if (array_ != nullptr) return api::Tensor(Describe(), array_);
  const nb::object items = strings_.attr("ravel")().attr("tolist")();
  std::vector<nb::object> kept;
  std::vector<std::string_view> texts;
  for (const nb::handle item : items) texts.push_back(Encoded(item, kept));
  return api::Tensor::OfStrings(shape_.value_or(std::vector<int64_t>()), texts);
}

void Feed::ReleaseBuffer::operator()(Py_buffer* buffer) const {
  PyBuffer_Release(buffer);
  delete buffer;
}

Feed::Feed(const nb::dict& values, nb::handle ndarray, const nb::callable& view_of) {
  for (const auto& [key, value] : values) {
    const auto name = nb::cast<std::string>(nb::str(key));
    try {
      if (!value.type().is(ndarray) || !AddPlain(name, value)) Add(name, view_of(key, value));
    } catch (const api::Error& error) {
      throw api::Error("input '" + name + "': " + error.what());
    }
  }
}

// Reads NumPy's usual arrays without a call into Python, which for a decoder's many caches adds up.
// False unless it is contiguous or a cache with room, of numbers in the machine's byte order.
bool Feed::AddPlain(const std::string& name, nb::handle array, bool is_bf16) {
  Py_buffer& buffer = *buffers_.emplace_back(new Py_buffer());
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    // The buffer protocol has no format for bf16.
    const NumPy& numpy = TheNumPy();
    return !is_bf16 && array.attr("dtype").is(numpy.Of(api::DType::kBF16)) &&
           AddPlain(name, array.attr("view")(numpy.Of(api::DType::kF16)), /*is_bf16=*/true);
  }
  const std::string_view format = buffer.format;
  const auto among = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format) != std::string_view::npos;
  };
  if (!among("efdbhilqBHILQ")) return false;
  const uint8_t code = is_bf16          ? kDLBfloat
                       : among("efd")   ? kDLFloat
                       : among("bhilq") ? kDLInt
                                        : kDLUInt;
  std::vector<int64_t> shape(buffer.shape, buffer.shape + buffer.ndim);
  const DLDataType dtype = {code, static_cast<uint8_t>(8 * buffer.itemsize), 1};
  const DLTensor tensor = {buffer.buf, {kDLCPU, 0}, buffer.ndim, dtype, shape.data(), nullptr, 0};
  if (PyBuffer_IsContiguous(&buffer, 'C') != 0) {
    tensors[name] = api::Tensor(tensor);
    return true;
  }
  const bool aligned = reinterpret_cast<uintptr_t>(buffer.buf) % buffer.itemsize == 0;
  const std::optional<int64_t> room = aligned && among("efd") ? RoomOf(buffer) : std::nullopt;
  if (!room) return false;
  const int64_t length = std::exchange(shape.end()[-2], *room);
  containers[name] = api::Cache{api::Tensor(tensor), length};
  return true;
}

void Feed::Add(const std::string& name, const nb::object& views) {
  const auto share = [](nb::handle view) { return nb::cast<const View&>(view).Share(); };
  if (views.is_none()) {
    containers[name] = {};
  } else if (nb::isinstance<nb::tuple>(views)) {
    containers[name] = api::Map{share(views[0]), share(views[1])};
  } else if (nb::isinstance<nb::list>(views)) {
    api::Sequence& sequence = containers[name].emplace<api::Sequence>();
    for (const nb::handle view : views) sequence.push_back(share(view));
  } else {
    tensors[name] = share(views);
  }
}

nb::dict Export(const api::Tensors& tensors, const api::Containers& containers) {
  nb::dict exported;
  ArrayMaker make_array;
  for (const auto& [name, tensor] : tensors)
    exported[Text(name)] = make_array(tensor, tensors.size() > 1);
  for (const auto& [name, container] : containers) exported[Text(name)] = ObjectOf(container);
  return exported;
}

nb::list Export(const std::vector<api::ValueType>& types) {
  nb::list exported;
  for (const api::ValueType& type : types) {
    std::string kind = ToString(type.dtype);
    if (type.is_sequence) kind.insert(0, "seq(").push_back(')');
    if (type.is_optional) kind.insert(0, "optional(").push_back(')');
    const nb::object sizes = type.shape ? nb::object(Texts(*type.shape)) : nb::none();
    exported.append(nb::make_tuple(Text(type.name), kind, sizes));
  }
  return exported;
}

void BindTensors(nb::module_& module) {
  TheNumPy().Load();
  nb::class_<View>(module, "View")
      .def(nb::init<const View::Array&>())
      .def(nb::init<const View::Array&, uint8_t, uint8_t, std::vector<int64_t>>())
      .def_static("of_strings", View::OfStrings)
      .def("shape", [](const View& view) {
        const DLTensor tensor = view.Describe();
        return std::vector<int64_t>(tensor.shape, tensor.shape + tensor.ndim);
      });
  static const PyType_Slot kMemorySlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(LendMemory)},
                                             {0, nullptr}};
  const nb::class_<Memory> memory(module, "Memory", nb::type_slots(kMemorySlots));
}

}  // namespace shapeproof::python
