#include "mesh.h"
#include "opgrad/framework/graph/op.h"

namespace opgrad {

// A shape rule cannot see the host's objects, so the kernels compare the sizes as they bind.
static const host::Mesh& MeshOf(const KernelContext& k) {
  const auto& mesh = k.Host<const host::Mesh>("mesh");
  OPGRAD_REQUIRE(k.shape("U")[0] == mesh.cells, k.Describe("U"), ", but the mesh has ", mesh.cells,
                 " cells.");
  return mesh;
}

OPGRAD_REGISTER_OP(diffusion)
    .Doc("The heat that each cell of \"mesh\" gains, from temperatures U and conductivities K.")
    .Input("U")
    .Input("K")
    .Output("Rate", kNotInGradient)
    .Impure()
    .Shape([](const OpInfo& op) {
      OPGRAD_REQUIRE(op.shape("U").rank() == 1 && Compatible(op.shape("U"), op.shape("K")),
                     op.Describe("U"), " and ", op.Describe("K"), "; each needs one value a cell.");
      return op.shape("U");
    })
    .Kernel<DType::kFloat64>([](const KernelContext& k) -> Call {
      const host::Mesh& mesh = MeshOf(k);
      return [&mesh, u = k.Input<double>("U"), conductivity = k.Input<double>("K"),
              flux = k.Scratch<double>(mesh.faces.size()), rate = k.Output<double>("Rate")] {
        host::Diffusion(mesh, u.data(), conductivity.data(), flux.data(), rate.data());
      };
    })
    .Example({{"U", {1.0, 0.0, 0.0}}, {"K", {1.0, 3.0, 5.0}}}, {{"Rate", {-5.0, 2.0, 3.0}}})
    .Sample({{"U", Draw({3})}, {"K", Draw({3}, 0.5, 2)}})
    .Invalid({{"U", Draw({4})}, {"K", Draw({4})}}, {}, "the mesh has 3 cells");

OPGRAD_REGISTER_OP(diffusion_grad).Impure().Kernel<DType::kFloat64>([](const KernelContext& k) {
  host::DiffusionAdjoint(MeshOf(k), k.Input<double>("U").data(), k.Input<double>("K").data(),
                         k.Input<double>("Rate@GRAD").data(), k.Output<double>("U@GRAD").data(),
                         k.Output<double>("K@GRAD").data());
});

}  // namespace opgrad
