#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/registry/op_info.h"

namespace opgrad {

enum class Backend : uint8_t {
  kReference,  // Plain kernels and bodies, with no optimisation: the definition of every operator.
  kCpu,        // Tuned kernels, fusion and threads.
};

std::string ToString(Backend backend);
Backend ParseBackend(std::string_view name);

// A packed array that a kernel reads or writes. It may be copied into a bound call. Its address is
// valid only while the kernel runs, may differ between runs, and is aligned only as T is.
template <typename T>
class Buffer {
 public:
  Buffer(void* const* address, int64_t size) : address_(address), size_(size) {}

  // False for an optional slot that is empty.
  explicit operator bool() const { return address_ != nullptr; }

  T* data() const { return address_ == nullptr ? nullptr : static_cast<T*>(*address_); }
  int64_t size() const { return size_; }
  T& operator[](int64_t index) const { return static_cast<T*>(*address_)[index]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }

 private:
  void* const* address_;
  int64_t size_;
};

// What an executor shares with its kernels.
struct KernelEnvironment {
  struct HostObject {
    template <typename T>
    static HostObject Of(std::string_view name, T& object) {
      return {std::string(name), const_cast<std::remove_const_t<T>*>(&object), &typeid(T),
              std::is_const_v<T>};
    }

    std::string name;
    void* object;
    const std::type_info* type;
    bool is_const;
  };

  std::vector<HostObject> host_objects;
  RandomKey run_key;  // From the program's seed and the step of the current run.
};

// A form of an input that suits one kind of kernel: packed panels, say, or transformed filters.
struct Preparation {
  std::string form;  // Equal for two preparations only if they turn equal inputs into equal bytes.
  int64_t bytes;
  std::function<void(const void* input, void* prepared)> make;  // May use ParallelFor.
};

// The memory that a bound kernel uses. The planner fills in each `address`.
struct KernelBuffer {
  enum Role : uint8_t { kInput, kOutput, kScratch, kPrepared };

  Role role;
  int slot = 0;
  int index = 0;
  int64_t bytes = 0;
  bool wanted = true;    // Of an output: whether anything reads it.
  bool used = false;     // Whether the kernel asked for it.
  bool strided = false;  // Whether the kernel took the offered strides.
  void* address = nullptr;
  int64_t thread_stride = 0;  // Of scratch memory that has a share for each thread.
  std::shared_ptr<const Preparation> preparation;
};

// Scratch memory with a share for each part of a kernel's parallel work.
template <typename T>
class ThreadBuffer {
 public:
  ThreadBuffer() = default;
  explicit ThreadBuffer(const KernelBuffer* buffer) : buffer_(buffer) {}

  T* operator[](int part) const { return static_cast<T*>(From(part).first); }

  // The shares from that of `part` on.
  ThreadMemory From(int part) const {
    return {ThreadMemory{buffer_->address, buffer_->thread_stride}[part], buffer_->thread_stride};
  }

 private:
  const KernelBuffer* buffer_ = nullptr;
};

// Takes `rows` runs of `length` elements, which start at element `first` and lie `stride` apart.
using Epilogue =
    std::function<void(int part, int64_t first, int64_t length, int64_t rows, int64_t stride)>;

// What a kernel sees: attributes, known shapes, and buffers. No output overlaps another buffer,
// unless the record says InPlace. A kernel must write every element of each wanted output.
class KernelContext : public OpInfo {
 public:
  // `wanted` has an entry for each output variable.
  KernelContext(const OpInfo& op, const std::vector<bool>& wanted,
                const KernelEnvironment& environment);
  KernelContext(const KernelContext&) = delete;
  ~KernelContext();

  // T is the slot's element type, or std::byte for any dtype.
  template <typename T>
  Buffer<const T> Input(std::string_view slot, int index = 0) const {
    return Get<const T>(slot, index, false);
  }
  template <typename T>
  Buffer<T> Output(std::string_view slot, int index = 0) const {
    return Get<T>(slot, index, true);
  }

  // If an input is a slice, a transpose or a broadcast that would have to be packed first: its
  // strides where it lies. A kernel that can follow them calls TakeStrides while binding, and Input
  // then points at the first element.
  const Strides* OfferedStrides(std::string_view slot, int index = 0) const;
  void TakeStrides(std::string_view slot, int index = 0) const;

  // Whether anything reads this output. A kernel may skip one that is not wanted, or write it.
  bool Wanted(std::string_view slot, int index = 0) const;

  // Uninitialised memory for the length of each call, aligned to kAlignment. Ask while binding.
  template <typename T>
  Buffer<T> Scratch(int64_t count) const {
    return {AddScratch(MultiplySizes(count, sizeof(T))), count};
  }

  // Scratch of `count` elements for each part below ThreadCount(). Every kernel's part gets the
  // same memory, which therefore stays in its own core's cache.
  template <typename T>
  ThreadBuffer<T> ThreadScratch(int64_t count) const {
    return ThreadBuffer<T>(AddThreadScratch(MultiplySizes(count, sizeof(T))));
  }

  // Prepared gives a form of an input, which costs a pass over it at each run unless IsReused: then
  // many ops share the form, or runs leave the input unchanged. Call TakeStrides first, if at all.
  bool IsReused(std::string_view slot) const { return argument(slot, 0).reused; }
  Buffer<const std::byte> Prepared(std::string_view slot, Preparation preparation) const;

  // How many threads wrote an input, each a share in order, and how many will write the outputs.
  // Small work that is cut the same way finds its data in each core's cache.
  int PartsOf(std::string_view slot, int index = 0) const { return argument(slot, index).parts; }
  void NoteParts(int parts) const { parts_ = parts; }
  int parts() const { return parts_; }

  // Lets the planner join elementwise ops to a kernel that has one output and cannot fail. Unless
  // the result is empty at run time, the kernel must call it once on each element when that is
  // final, from the part that wrote it, and not touch the element again. The reference stays valid.
  const Epilogue& AllowEpilogue() const { return epilogue_.emplace(); }
  std::optional<Epilogue>& epilogue() { return epilogue_; }

  // The object that the host gave to Executor::Bind under this name.
  template <typename T>
  T& Host(std::string_view name) const {
    return *static_cast<T*>(FindHost(name, typeid(T), std::is_const_v<T>));
  }

  // Differs from run to run. The reference stays valid, so a bound call may keep it.
  const RandomKey& run_key() const { return environment_->run_key; }

  // Tells the profiler how many multiplications and additions a call does.
  void CountFlops(double count) const { flops_ = count; }
  double flops() const { return flops_; }

  // For the framework. Seal ends binding; `all_used` is for a kernel that asks for buffers as it
  // runs.
  void Seal(bool all_used);
  const std::vector<std::unique_ptr<KernelBuffer>>& buffers() const { return buffers_; }

 private:
  template <typename T>
  Buffer<T> Get(std::string_view slot, int index, bool output) const {
    std::optional<DType> dtype;
    if constexpr (!std::is_same_v<const T, const std::byte>) dtype = DTypeOf<T>();
    KernelBuffer* buffer = Use(slot, index, output, dtype);
    if (buffer == nullptr) return {nullptr, 0};
    return {&buffer->address, buffer->bytes / static_cast<int64_t>(sizeof(T))};
  }

  KernelBuffer* FindBuffer(Position at, int index) const;
  KernelBuffer* Use(std::string_view slot, int index, bool output,
                    std::optional<DType> dtype) const;
  void* const* AddScratch(int64_t bytes) const;
  const KernelBuffer* AddThreadScratch(int64_t bytes) const;
  void* FindHost(std::string_view name, const std::type_info& type, bool as_const) const;

  const KernelEnvironment* environment_;
  mutable std::vector<std::unique_ptr<KernelBuffer>> buffers_;
  std::vector<int> first_buffer_;  // Of each input slot, then of each output slot.
  mutable double flops_ = 0;
  mutable int parts_ = 1;
  mutable std::optional<Epilogue> epilogue_;
  bool sealed_ = false;
};

// A bound kernel, ready to run. An empty one means that the kernel declines these shapes or
// attributes, and the next kernel, or the body, takes over.
using Call = std::function<void()>;

// An elementwise operator's work on `count` packed elements of each input. An empty one declines.
using Loop = std::function<void(const void* const* inputs, void* output, int64_t count)>;

// An entry of the kernel table. It has exactly one of the three functions.
struct KernelDef {
  Backend backend = Backend::kReference;
  DTypes dtypes;
  std::function<void(const KernelContext&)> run;
  std::function<Call(const KernelContext&)> bind;
  std::function<Loop(const OpInfo&)> loop;
};

}  // namespace opgrad
