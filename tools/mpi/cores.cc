#include "opgrad/tools/mpi/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

namespace opgrad::mpi {
namespace {

bool IsSet(const char* variable) { return std::getenv(variable) != nullptr; }

}  // namespace

void Unbind() {
  const char* placements[] = {
      "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy",
      "OMPI_MCA_hwloc_base_cpu_list",       "OMPI_MCA_hwloc_base_cpu_set",
      "OMPI_MCA_rmaps_rank_file_path",      "OMPI_MCA_orte_rankfile"};
  if (!IsSet("OMPI_MCA_orte_bound_at_launch") || IsSet("OMP_NUM_THREADS") ||
      std::ranges::any_of(placements, IsSet)) {
    return;
  }
  cpu_set_t mine, launcher, both;
  if (sched_getaffinity(0, sizeof mine, &mine) != 0 ||
      sched_getaffinity(getppid(), sizeof launcher, &launcher) != 0) {
    return;
  }
  CPU_OR(&both, &mine, &launcher);
  sched_setaffinity(0, sizeof both, &both);
}

int ShareOfCores(MPI_Comm ranks) {
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  int neighbours = 1;
  MPI_Comm_size(machine, &neighbours);
  cpu_set_t mine = {};
  sched_getaffinity(0, sizeof mine, &mine);
  std::vector<cpu_set_t> all(neighbours);
  MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, machine);
  MPI_Comm_free(&machine);

  const auto rivals = std::ranges::count_if(all, [&](cpu_set_t other) {
    CPU_AND(&other, &other, &mine);
    return CPU_COUNT(&other) > 0;
  });
  if (IsSet("OMP_NUM_THREADS")) return 0;
  return rivals == 0 ? 1 : std::max<int>(CPU_COUNT(&mine) / rivals, 1);
}

}  // namespace opgrad::mpi
