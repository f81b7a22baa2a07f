#include "opgrad/operators/nn/pool_geometry.h"

namespace opgrad {
namespace {

Images CheckedImages(const OpInfo& op, int axes) {
  RequireImages(op, "X", axes);
  return {op, "X"};
}

}  // namespace

void PoolAttrs(OpBuilder& record) {
  record.RequiredAttr("kernel_size", ListOf(AttrType::kInt), "The window's size.")
      .Range(1, kLargestStep)
      .OptionalAttr("stride", ListOf(AttrType::kInt),
                    "The step between windows. By default, kernel_size.")
      .Range(1, kLargestStep)
      .With(PaddingAttr)
      .Attr("ceil_mode", false,
            "Whether a last window that runs over the end counts, if it starts inside X.")
      .With(LayoutAttr)
      .ChannelsLast({"X", "Out"}, ToChannelsLast);
}

PoolGeometry::PoolGeometry(const OpInfo& op, int axes)
    : x(CheckedImages(op, axes)),
      y(x),
      window(op, x.spatial, PerAxis(op, "kernel_size", x.spatial.rank())),
      counts_padding(op.def().FindAttr("count_include_pad") != nullptr &&
                     op.Bool("count_include_pad")) {
  y.spatial = window.OutputSizes();
  for (const WindowAxis& a : {window.rows, window.columns}) {
    OPGRAD_REQUIRE(std::max(a.before, a.after) < a.extent(), "`padding` is ",
                   std::max(a.before, a.after), "; it must be less than the ", a.extent(),
                   " elements that a window spans.");
    OPGRAD_REQUIRE(a.input == kUnknown || a.input >= (a.before > 0 ? a.dilation : 1),
                   op.Describe("X"), "; it is so small that a window may hold only padding.");
  }
}

int64_t PoolGeometry::Counted(const WindowAxis& axis, int64_t output) const {
  if (!counts_padding) return axis.TapsInside(output).size();
  return std::min(axis.size, axis.input + axis.after - axis.Source(output, 0));
}

}  // namespace opgrad
