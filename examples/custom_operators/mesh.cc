#include "mesh.h"

#include <algorithm>

namespace host {

void Diffusion(const Mesh& mesh, const double* u, const double* k, double* flux, double* rate) {
  std::ranges::transform(mesh.faces, flux, [&](const Mesh::Face& face) {
    return (k[face.left] + k[face.right]) / 2 * (u[face.right] - u[face.left]);
  });
  std::fill_n(rate, mesh.cells, 0.0);
  for (const auto [left, right] : mesh.faces) {
    rate[left] += *flux;
    rate[right] -= *flux++;
  }
}

void DiffusionAdjoint(const Mesh& mesh, const double* u, const double* k, const double* d_rate,
                      double* du, double* dk) {
  std::fill_n(du, mesh.cells, 0.0);
  std::fill_n(dk, mesh.cells, 0.0);
  for (const auto [left, right] : mesh.faces) {
    const double half_d_flux = (d_rate[left] - d_rate[right]) / 2;
    du[right] += half_d_flux * (k[left] + k[right]);
    du[left] -= half_d_flux * (k[left] + k[right]);
    dk[left] += half_d_flux * (u[right] - u[left]);
    dk[right] += half_d_flux * (u[right] - u[left]);
  }
}

}  // namespace host
