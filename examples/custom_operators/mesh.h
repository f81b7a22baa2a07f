// The host's own code, which knows nothing of opgrad.

#pragma once

#include <vector>

namespace host {

struct Mesh {
  struct Face {
    int left;
    int right;
  };

  int cells;
  std::vector<Face> faces;
};

// The rate at which each cell gains heat, from its temperature u and its conductivity k. `flux` is
// working memory, with one value for each face.
void Diffusion(const Mesh& mesh, const double* u, const double* k, double* flux, double* rate);

// The gradients of u and k, from that of the rate.
void DiffusionAdjoint(const Mesh& mesh, const double* u, const double* k, const double* d_rate,
                      double* du, double* dk);

}  // namespace host
