// `Elements`, the base class of an array. It takes single numbers, and NumPy arrays that need no
// conversion, and leaves the rest to its subclass's methods. It is written to CPython's own API,
// since pybind11 takes several times as long to call a function as these take.

#include <cmath>
#include <cstring>

#include "python/bindings.hpp"
#include "python/selection.hpp"

namespace farside::python {
namespace {

using core::AtomicOp;
using core::Completion;
using core::ElementType;

struct Elements {
  PyObject base;
  /// A `Target`, and its contents.
  PyObject* kept_target;
  const Target* target;
  /// An array of the elements' type. For numbers it has one, and indexing it makes NumPy's scalar.
  Ndarray* scratch;
};

/// Room for any number.
using Bits = std::array<std::uint64_t, 2>;

Elements& elements_of(PyObject* self) {
  auto& elements = *reinterpret_cast<Elements*>(self);
  if (elements.target == nullptr) [[unlikely]]
    throw py::type_error("only a team or a segment makes an array");
  return elements;
}

/// Empty unless `key` is an integer for each dimension, inside the array.
std::optional<core::Place> find_element(const Target& target, PyObject* key) {
  if (target.is_part() && PyLong_CheckExact(key)) [[likely]] {
    const std::optional<std::int64_t> position = position_of(key, target.shape[0]);
    if (!position) return std::nullopt;
    return core::Place{target.array.key,
                       static_cast<std::uint64_t>(*position) * target.element.bytes, target.rank};
  }
  const std::span<PyObject* const> parts = parts_of(key);
  if (parts.size() != target.shape.size()) return std::nullopt;
  Index index = target.shape;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    const std::optional<std::int64_t> position = position_of(parts[at], target.shape[at]);
    if (!position) return std::nullopt;
    index[at] = *position;
  }
  return target.place_of(index);
}

template <class T>
bool store_number(T number, Bits& bits) {
  std::memcpy(bits.data(), &number, sizeof number);
  return true;
}

/// False where the value needs the subclass's conversions and errors.
bool convert(PyObject* value, const Elements& elements, Bits& bits) {
  const auto [type, bytes] = elements.target->element;
  if (PyFloat_Check(value)) {
    const double number = PyFloat_AS_DOUBLE(value);
    if (type == ElementType::kFloat64) return store_number(number, bits);
    return type == ElementType::kFloat32 && std::abs(number) < 3e38 &&
           store_number(static_cast<float>(number), bits);
  }
  const bool is_signed = type >= ElementType::kInt8 && type <= ElementType::kInt64;
  const bool is_unsigned = type >= ElementType::kUint8 && type <= ElementType::kUint64;
  if (!PyLong_CheckExact(value) &&
      !std::string_view(Py_TYPE(value)->tp_name).starts_with("numpy.int")) {
    return false;
  }
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
  if (overflow != 0) return false;
  if (type == ElementType::kFloat64) return store_number(static_cast<double>(number), bits);
  const int value_bits = std::min(8 * static_cast<int>(bytes) - (is_signed ? 1 : 0), 63);
  const std::int64_t high = number >> value_bits;
  return (is_signed || is_unsigned) && (high == 0 || (is_signed && high == -1)) &&
         store_number(number, bits);
}

/// False, with nothing done, unless `buffer` is a NumPy array of the type that a `Selection` takes.
template <core::Verb Verb>
bool try_transfer(PyObject* self, PyObject* key, PyObject* buffer) {
  constexpr bool kGets = Verb == core::Verb::kGet;
  const Elements& elements = elements_of(self);
  const core::Element element = elements.target->element;
  const Ndarray* const array = Ndarray::from(buffer, kGets ? Ndarray::kWritable : 0);
  Selection selection(*elements.target);
  if (array == nullptr || array->dtype != elements.scratch->dtype || !selection.choose(key) ||
      !selection.fit(*array)) {
    return false;
  }
  selection.transfer(Verb == core::Verb::kAccumulate
                         ? core::accumulation(Verb, element, Combine::kSum, nullptr)
                         : core::Action{.verb = Verb, .element_bytes = element.bytes},
                     kGets ? nullptr : array->data, kGets ? array->data : nullptr, nullptr);
  return true;
}

/// `get`, `put` or `accumulate`.
template <core::Verb Verb>
PyObject* transfer(PyObject* self, PyObject* const* arguments, Py_ssize_t count, PyObject* names) {
  return guarded<PyObject*>(nullptr, [&] {
    constexpr bool kGets = Verb == core::Verb::kGet;
    const Py_ssize_t named = names == nullptr ? 0 : PyTuple_GET_SIZE(names);
    const bool is_plain =
        count + named == 2 && (named == 0 || (named == 1 && PyUnicode_CompareWithASCIIString(
                                                                PyTuple_GET_ITEM(names, 0),
                                                                kGets ? "out" : "values") == 0));
    if (is_plain && try_transfer<Verb>(self, arguments[0], arguments[1])) {
      return Py_NewRef(kGets ? arguments[1] : Py_None);
    }
    const py::object general = py::handle(self).attr(kGets                      ? "_get"
                                                     : Verb == core::Verb::kPut ? "_put"
                                                                                : "_accumulate");
    return PyObject_Vectorcall(general.ptr(), arguments, count, names);
  });
}

PyObject* subscript(PyObject* self, PyObject* key) {
  return guarded<PyObject*>(nullptr, [&] {
    const Elements& elements = elements_of(self);
    const auto [type, bytes] = elements.target->element;
    const auto place =
        type == ElementType::kOpaque ? std::nullopt : find_element(*elements.target, key);
    if (!place) return py::handle(self).attr("_get_item")(py::handle(key)).release().ptr();
    Bits bits{};
    std::ignore = access_at(*place, sizeof bits, [&, count = bytes] {
      return core::get(*place, &bits, count, Completion::kBlocking);
    });
    std::memcpy(elements.scratch->data, &bits, bytes);
    return PySequence_GetItem(&elements.scratch->head, 0);
  });
}

int assign(PyObject* self, PyObject* key, PyObject* value) {
  return guarded(-1, [&] {
    const Elements& elements = elements_of(self);
    if (value == nullptr) throw py::value_error("cannot delete array elements");
    Bits bits{};
    if (const auto place = find_element(*elements.target, key);
        place && convert(value, elements, bits)) {
      std::ignore = access_at(*place, sizeof bits, [&] {
        return core::put(*place, &bits, elements.target->element.bytes, Completion::kBlocking);
      });
    } else if (!try_transfer<core::Verb::kPut>(self, key, value)) {
      py::handle(self).attr("_put")(py::handle(key), py::handle(value));
    }
    return 0;
  });
}

core::Place word_at(PyObject* self, PyObject* key) {
  const Target& target = *elements_of(self).target;
  if (const auto place = find_element(target, key)) return *place;
  const py::object index = py::handle(self).attr("_one_index")(py::handle(key));
  return target.place_of(Index(index.cast<std::vector<std::int64_t>>()));
}

std::uint64_t operand_from(PyObject* self, PyObject* value) {
  const Elements& elements = elements_of(self);
  Bits bits{};
  if (!convert(value, elements, bits)) {
    const Buffer converted(py::handle(self).attr("_one_value")(py::handle(value)), Buffer::kRead);
    std::memcpy(&bits, converted.data(), elements.target->element.bytes);
  }
  return elements.target->element.bytes == 4 ? static_cast<std::uint32_t>(bits[0]) : bits[0];
}

PyObject* number_from(std::uint64_t bits, ElementType type) {
  const auto low = static_cast<std::uint32_t>(bits);
  switch (type) {
    case ElementType::kInt32: return PyLong_FromLong(static_cast<std::int32_t>(low));
    case ElementType::kInt64: return PyLong_FromLongLong(static_cast<std::int64_t>(bits));
    case ElementType::kFloat32: return PyFloat_FromDouble(std::bit_cast<float>(low));
    case ElementType::kFloat64: return PyFloat_FromDouble(std::bit_cast<double>(bits));
    default: return PyLong_FromUnsignedLongLong(bits);
  }
}

/// `expected` may be null.
PyObject* update(PyObject* self, PyObject* key, AtomicOp op, PyObject* operand, PyObject* expected,
                 bool fetches) {
  const core::Element element = elements_of(self).target->element;
  core::AtomicCall call{.op = core::atomic_op_for(element, op),
                        .width = static_cast<std::uint8_t>(element.bytes)};
  call.operand = operand_from(self, operand);
  if (expected != nullptr) call.expected = operand_from(self, expected);
  const core::Place word = word_at(self, key);
  std::uint64_t earlier = 0;
  std::ignore = access_at(word, sizeof earlier, [&] {
    return core::atomic_slowly(word.segment, word.rank, word.offset, call,
                               fetches ? &earlier : nullptr, Completion::kBlocking);
  });
  return fetches ? number_from(earlier, element.type) : py::none().release().ptr();
}

template <bool Fetches>
PyObject* add(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  return guarded<PyObject*>(nullptr, [&] {
    if (count != 1 && count != 2) throw py::type_error("it takes an index, and an amount if not 1");
    return update(self, arguments[0], AtomicOp::kAdd, count == 2 ? arguments[1] : py::int_(1).ptr(),
                  nullptr, Fetches);
  });
}

template <Word T>
PyObject* wait_for(const core::Place& word, Compare compare, std::uint64_t value,
                   ElementType type) {
  const T seen = without_gil(Interrupt::kRaises, [&] {
    return core::joined_job().wait_until(GlobalPtr<T>(word), compare, static_cast<T>(value));
  });
  return number_from(static_cast<std::make_unsigned_t<T>>(seen), type);
}

py::object wait_for_word(py::handle self, py::handle key, int compare, py::handle value) {
  const core::Element element = elements_of(self.ptr()).target->element;
  core::atomic_op_for(element, AtomicOp::kAnd);  // which takes the same types
  const auto wait = element.type == ElementType::kInt32    ? wait_for<std::int32_t>
                    : element.type == ElementType::kInt64  ? wait_for<std::int64_t>
                    : element.type == ElementType::kUint32 ? wait_for<std::uint32_t>
                                                           : wait_for<std::uint64_t>;
  return py::reinterpret_steal<py::object>(
      wait(word_at(self.ptr(), key.ptr()), static_cast<Compare>(compare),
           operand_from(self.ptr(), value.ptr()), element.type));
}

int initialise(PyObject* self, PyObject* arguments, PyObject* /*keywords*/) {
  return guarded(-1, [&] {
    auto& elements = *reinterpret_cast<Elements*>(self);
    if (elements.target != nullptr) throw py::type_error("the array has been made already");
    const auto given = py::reinterpret_borrow<py::tuple>(arguments);
    py::object target = given[0];
    py::object scratch = given[1];
    if (Ndarray::from(scratch.ptr(), Ndarray::kWritable) == nullptr)
      throw py::type_error("no array");
    elements.target = target.cast<const Target*>();
    elements.kept_target = target.release().ptr();
    elements.scratch = reinterpret_cast<Ndarray*>(scratch.release().ptr());
    return 0;
  });
}

void destroy(PyObject* self) {
  PyTypeObject* const type = Py_TYPE(self);
  Py_XDECREF(reinterpret_cast<Elements*>(self)->kept_target);
  Py_XDECREF(reinterpret_cast<Elements*>(self)->scratch);
  type->tp_free(self);
  Py_DECREF(type);
}

template <class Function>
void* erased(Function* function) {
  return reinterpret_cast<void*>(function);
}

}  // namespace

void bind_elements(py::module_& module) {
  constexpr int kWithKeywords = METH_FASTCALL | METH_KEYWORDS;
  static std::array<PyMethodDef, 6> methods{
      {{"get", as_method(transfer<core::Verb::kGet>), kWithKeywords,
        "get($self, key=..., out=None)\n--\n\n"
        "Reads `self[key]` into a new array that may be changed, or into `out`, and returns it.\n\n"
        "`out` has the same type and shape, and is anything with the buffer protocol or DLPack."},
       {"put", as_method(transfer<core::Verb::kPut>), kWithKeywords,
        "put($self, key, values)\n--\n\n`self[key] = values`. On return they may be changed."},
       {"accumulate", as_method(transfer<core::Verb::kAccumulate>), kWithKeywords,
        "accumulate($self, key, values, combine='sum', scale=None)\n--\n\n"
        "Combines `values` into `self[key]`, atomically for each element. A sum takes a `scale`."},
       {"fetch_add", as_method(add<true>), METH_FASTCALL,
        "fetch_add($self, key, amount=1, /)\n--\n\n"
        "Adds to one number atomically, and returns its earlier value."},
       {"atomic_add", as_method(add<false>), METH_FASTCALL,
        "atomic_add($self, key, amount=1, /)\n--\n\n"
        "Adds to one number atomically. It waits for no answer, and completes as a put does."}}};
  static std::array<PyType_Slot, 7> slots{{{Py_tp_new, erased(PyType_GenericNew)},
                                           {Py_tp_init, erased(initialise)},
                                           {Py_tp_dealloc, erased(destroy)},
                                           {Py_mp_subscript, erased(subscript)},
                                           {Py_mp_ass_subscript, erased(assign)},
                                           {Py_tp_methods, methods.data()}}};
  static PyType_Spec spec{"farside._native.Elements", sizeof(Elements), 0,
                          Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots.data()};
  module.attr("Elements") = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));

  module.def("atomic", [](py::handle self, py::handle key, int op, py::handle operand,
                          py::handle expected, bool fetches) {
    return py::reinterpret_steal<py::object>(update(
        self.ptr(), key.ptr(), static_cast<AtomicOp>(op), operand.ptr(), expected.ptr(), fetches));
  });
  module.def("wait_for_word", wait_for_word);
}

}  // namespace farside::python
