// The gradients are those of the sum of all ranks' losses.

#include "opgrad/operators/collective/collective.h"

#include <numeric>

#include "opgrad/framework/graph/op.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"
#include "opgrad/operators/shape/shape.h"

namespace opgrad {
namespace {

// Binds work(ranks, x, out) to tensors over the buffers of X and Out.
template <typename Work>
Call BindToRanks(const KernelContext& k, Work work) {
  return [work, &ranks = World(), x = k.Input<std::byte>("X"), x_type = k.type("X"),
          out = k.Output<std::byte>("Out"), out_type = k.type("Out")] {
    work(ranks, Tensor::Wrap(x_type, x.data(), {}, false),
         Tensor::Wrap(out_type, out.data(), {}, true));
  };
}

void RequireRows(const OpInfo& op) {
  OPGRAD_REQUIRE(op.shape("X").rank() > 0, op.Describe("X"),
                 "; a scalar has no rows to join. Give it an axis with unsqueeze.");
}

Var RowCount(const Var& x) { return Operand(x.size(0)).In(x.program(), DType::kInt64); }

}  // namespace

OPGRAD_REGISTER_OP(process_rank)
    .Doc("Which process of the job this is, from 0: an int64 scalar.")
    .Output("Out")
    .Shape([](const OpInfo&) { return TensorType{DType::kInt64, {}}; })
    .Kernel<DType::kInt64>([](const KernelContext& k) -> Call {
      return [rank = World().rank(), out = k.Output<int64_t>("Out")] { out[0] = rank; };
    })
    .Impure()
    .NotDifferentiable()
    .Example({}, {{"Out", 0}});

OPGRAD_REGISTER_OP(all_reduce)
    .Doc("The sum of every rank's X, element by element, on every rank. In one process it is X.")
    .Input("X")
    .Output("Out")
    .Shape([](const OpInfo& op) { return op.shape("X"); })
    .Kernel<kNumbers>([](const KernelContext& k) {
      return BindToRanks(k, [](Communicator& ranks, const Tensor& x, const Tensor& out) {
        out.CopyFrom(x);
        ranks.Sum(out);
      });
    })
    .Impure()
    .Gradient([](Var dy) { return AllReduce(dy); })
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}});

OPGRAD_REGISTER_OP(broadcast)
    .Doc(
        "The X of the rank `root`, on every rank. The others give an X of the same shape. To "
        "stretch a tensor to a shape, see `broadcast_to`.")
    .Input("X")
    .Output("Out")
    .Attr("root", 0, "The rank that sends.")
    .Range(0, INT32_MAX)
    .Shape([](const OpInfo& op) { return op.shape("X"); })
    .Kernel<kAnyDType>([](const KernelContext& k) {
      const auto root = static_cast<int>(k.Int("root"));
      OPGRAD_REQUIRE(root < World().size(), "root is ", root, ", but the last rank is ",
                     World().size() - 1, ".");
      return BindToRanks(k, [root](Communicator& ranks, const Tensor& x, const Tensor& out) {
        if (ranks.rank() == root) out.CopyFrom(x);
        ranks.Broadcast(out, root);
      });
    })
    .Impure()
    .Gradient([](const GradContext& op, Var dy) {
      return Where(Equal(ProcessRank(op.program()), op.Int("root")), AllReduce(dy), 0);
    })
    .Example({{"X", {1.0, 2.0}}}, {{"Out", {1.0, 2.0}}});

OPGRAD_REGISTER_OP(all_gather)
    .Doc(
        "Every rank's X, joined along the first axis in order of rank, on every rank. Ranks may "
        "have different numbers of rows, or none. In one process it is X.")
    .Input("X")
    .Output("Out")
    .Accepts(kAnyDType)
    .Body([](const OpContext& op, Var x) {
      RequireRows(op);
      return Apply("all_gather_sized", {x, AllReduce(RowCount(x))});
    })
    .Example({{"X", {{1.0, 2.0}}}}, {{"Out", {{1.0, 2.0}}}})
    .Sample({{"X", Draw({0, 3})}})
    .Invalid({{"X", 1.0}}, {}, "no rows");

OPGRAD_REGISTER_OP(all_gather_sized)
    .Doc("`all_gather`, given the number of Rows that all ranks have together.")
    .Input("X")
    .Input("Rows", DType::kInt64, kStatic)
    .Output("Out")
    .Shape([](const OpInfo& op) {
      RequireRows(op);
      OPGRAD_REQUIRE(op.shape("Rows").rank() == 0, op.Describe("Rows"), "; it must be a scalar.");
      const Tensor* rows = op.StaticValue("Rows");
      Shape shape = op.shape("X");
      shape[0] = rows == nullptr ? kUnknown : rows->item<int64_t>();
      OPGRAD_REQUIRE(rows == nullptr || shape[0] >= 0, "Rows must not be negative.");
      return shape;
    })
    .Kernel<kAnyDType>([](const KernelContext& k) {
      return BindToRanks(k, [](Communicator& ranks, const Tensor& x, const Tensor& out) {
        const std::vector<int64_t> rows = GatherIntegers(ranks, x.shape()[0]);
        const int64_t total = std::reduce(rows.begin(), rows.end());
        OPGRAD_REQUIRE(total == out.shape()[0], "Rows is ", out.shape()[0], ", but the ranks have ",
                       total, ".");
        ranks.Gather(x, rows, out);
      });
    })
    .Impure()
    .Gradient([](const GradContext& op, Var dy) {
      const Var x = op.Input("X"), rank = ProcessRank(op.program());
      const Var places = Arange(op.program(), 0, RowCount(x));
      const Var owners = Apply("all_gather_sized", {BroadcastLike(rank, places), op.Input("Rows")});
      return Gather(AllReduce(dy), places + Sum(Cast(owners < rank, DType::kInt64)));
    })
    .Example({{"X", {1.0, 2.0}}, {"Rows", 2}}, {{"Out", {1.0, 2.0}}})
    .Invalid({{"X", {1.0, 2.0}}, {"Rows", 3}}, {}, "the ranks have 2");

}  // namespace opgrad
