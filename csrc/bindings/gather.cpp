#include "cpu/gather.h"

#include <algorithm>
#include <vector>

#include "bindings/bindings.h"

namespace tgir::bindings {
namespace {

// Smaller tables soon lie whole in the system's cache, so advice on them would only cost time.
constexpr int64_t kLeastBytesReadAhead = 64 << 20;

py::array gather(const std::vector<py::array>& tables, const Dense<int64_t>& table_of,
                 const Dense<int64_t>& row_of, int threads) {
  require(
      !tables.empty() && tables[0].ndim() > 0 && !tables[0].dtype().attr("hasobject").cast<bool>(),
      "tables must be one or more arrays of numbers.");
  require(table_of.ndim() == 1 && row_of.ndim() == 1 && table_of.size() == row_of.size(),
          "table_of and row_of must both have shape (R).");
  const py::array& first = tables[0];
  std::vector<py::ssize_t> shape(first.shape(), first.shape() + first.ndim());
  int64_t bytes = 0, row_bytes = first.itemsize();
  for (size_t axis = 1; axis < shape.size(); ++axis) row_bytes *= shape[axis];
  for (const py::array& table : tables) {
    require((table.flags() & py::array::c_style) && table.ndim() == first.ndim() &&
                std::equal(shape.begin() + 1, shape.end(), table.shape() + 1) &&
                (table.dtype().is(first.dtype()) || table.dtype().equal(first.dtype())),
            "tables must be dense, with rows of one shape and type.");
    bytes += table.nbytes();
  }
  std::vector<const uint8_t*> rows(row_of.size());
  for (size_t at = 0; at < rows.size(); ++at) {
    const int64_t table = table_of.data()[at], row = row_of.data()[at];
    require(table >= 0 && table < std::ssize(tables) && row >= 0 && row < tables[table].shape(0),
            "table_of and row_of must name rows that exist.");
    rows[at] = static_cast<const uint8_t*>(tables[table].data()) + row * row_bytes;
  }
  shape[0] = row_of.size();
  py::array out(first.dtype(), shape);
  auto* copied = static_cast<uint8_t*>(out.mutable_data());
  if (bytes < kLeastBytesReadAhead && out.nbytes() < 1 << 16) {
    cpu::gather(rows, row_bytes, false, 1, copied);  // Giving up the GIL would take longer.
  } else {
    py::gil_scoped_release released;
    cpu::gather(rows, row_bytes, bytes >= kLeastBytesReadAhead, threads, copied);
  }
  return out;
}

}  // namespace

void bind_gather(py::module_& module) {
  using namespace py::literals;
  module.def("gather", gather, "tables"_a, "table_of"_a, "row_of"_a, "threads"_a);
}

}  // namespace tgir::bindings
