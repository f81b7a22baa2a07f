#include "opgrad/operators/collective/communicator.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "opgrad/version.h"

namespace opgrad {
namespace {

class OneRank final : public Communicator {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  int threads() const override { return 0; }
  void Sum(const Tensor&) override {}
  Ticket StartSum(const Tensor&) override { return 0; }
  void Finish(Ticket) override {}
  void Gather(const Tensor& mine, std::span<const int64_t>, const Tensor& all) override {
    all.CopyFrom(mine);
  }
  void Broadcast(const Tensor&, int) override {}
  void Abandon(const std::string&) noexcept override {}
};

// Asked of the environment, since starting MPI takes a good part of a second.
bool HasOtherRanks() {
  const char* size = std::getenv("OMPI_COMM_WORLD_SIZE");
  if (size == nullptr && std::getenv("PMIX_RANK") != nullptr) size = std::getenv("SLURM_NTASKS");
  return size != nullptr && std::string_view(size) != "1";
}

// The module lies beside this library, and is never unloaded.
Communicator& ConnectByMpi() {
  Dl_info self = {};
  dladdr(reinterpret_cast<void*>(&ConnectByMpi), &self);
  const std::string path =
      std::filesystem::path(self.dli_fname).replace_filename("libopgrad_mpi.so." OPGRAD_VERSION);
  void* module = dlopen(path.c_str(), RTLD_NOW);
  void* connect = module == nullptr ? nullptr : dlsym(module, "OpgradConnect");
  OPGRAD_REQUIRE(connect != nullptr,
                 "this process is one of several ranks, but opgrad's MPI module does not load: ",
                 dlerror(), ". Install Open MPI (libopenmpi-dev), and build opgrad again.");
  return *reinterpret_cast<Communicator* (*)()>(connect)();
}

thread_local Communicator* chosen = nullptr;

}  // namespace

Communicator::~Communicator() = default;

Communicator& Alone() {
  static OneRank alone;
  return alone;
}

Communicator& World() {
  if (chosen != nullptr) return *chosen;
  static Communicator& world = HasOtherRanks() ? ConnectByMpi() : Alone();
  return world;
}

UseCommunicator::UseCommunicator(Communicator& communicator)
    : outer_(std::exchange(chosen, &communicator)) {}

UseCommunicator::~UseCommunicator() { chosen = outer_; }

std::vector<int64_t> GatherIntegers(Communicator& ranks, int64_t value) {
  std::vector<int64_t> all(ranks.size());
  ranks.Gather(Tensor::Borrow(&value, {1}), std::vector<int64_t>(ranks.size(), 1),
               Tensor::Borrow(all.data(), {ranks.size()}));
  return all;
}

std::string BroadcastText(Communicator& ranks, std::string text, int root) {
  int64_t size = std::ssize(text);
  ranks.Broadcast(Tensor::Borrow(&size, {}), root);
  text.resize(size);
  ranks.Broadcast(Tensor::Borrow(reinterpret_cast<uint8_t*>(text.data()), {size}), root);
  return text;
}

void RequireAgreement(Communicator& ranks, std::string_view what, std::string_view text) {
  const std::vector<int64_t> hashes =
      GatherIntegers(ranks, static_cast<int64_t>(std::hash<std::string_view>()(text)));
  const auto odd = std::ranges::find_if(hashes, [&](int64_t hash) { return hash != hashes[0]; });
  if (odd == hashes.end()) return;
  throw SharedError(StrCat("ranks 0 and ", odd - hashes.begin(), " have different ", what,
                           ". Every rank needs the same."));
}

}  // namespace opgrad
