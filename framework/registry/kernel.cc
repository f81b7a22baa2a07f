#include "opgrad/framework/registry/kernel.h"

namespace opgrad {

std::string ToString(Backend backend) { return backend == Backend::kCpu ? "cpu" : "reference"; }

Backend ParseBackend(std::string_view name) {
  std::vector<std::string> names;
  for (Backend backend : {Backend::kReference, Backend::kCpu}) {
    if (names.emplace_back(ToString(backend)) == name) return backend;
  }
  Fail("there is no back end ", Quoted(name), ".", Suggest(name, names));
}

KernelContext::KernelContext(const OpInfo& op, const std::vector<bool>& wanted,
                             const KernelEnvironment& environment)
    : OpInfo(op), environment_(&environment) {
  auto next_wanted = wanted.begin();
  for (const auto role : {KernelBuffer::kInput, KernelBuffer::kOutput}) {
    const bool output = role == KernelBuffer::kOutput;
    const Arguments& slots = output ? output_arguments() : input_arguments();
    for (int slot = 0; slot < slots.size(); ++slot) {
      first_buffer_.push_back(static_cast<int>(buffers_.size()));
      for (int index = 0; index < slots[slot].size(); ++index) {
        buffers_.push_back(std::make_unique<KernelBuffer>(KernelBuffer{
            role, slot, index, slots[slot][index].type.bytes(), !output || *next_wanted++}));
      }
    }
  }
}

KernelContext::~KernelContext() = default;

KernelBuffer* KernelContext::FindBuffer(Position at, int index) const {
  return buffers_[first_buffer_[at.slot + (at.output ? def().inputs.size() : 0)] + index].get();
}

bool KernelContext::Wanted(std::string_view slot, int index) const {
  return index >= 0 && index < Count(slot) && FindBuffer(Find(slot), index)->wanted;
}

const Strides* KernelContext::OfferedStrides(std::string_view slot, int index) const {
  return Has(slot) && !sealed_ ? argument(slot, index).strides : nullptr;
}

void KernelContext::TakeStrides(std::string_view slot, int index) const {
  OPGRAD_REQUIRE(OfferedStrides(slot, index) != nullptr, "no strides are offered for ", slot, ".");
  FindBuffer(Find(slot), index)->strided = true;
}

KernelBuffer* KernelContext::Use(std::string_view slot, int index, bool output,
                                 std::optional<DType> dtype) const {
  const Position at = Find(slot);
  OPGRAD_REQUIRE(at.output == output, "the kernel takes ", slot, " for an ",
                 output ? "output" : "input", ", which it is not.");
  if (!Has(slot)) return nullptr;
  OPGRAD_REQUIRE(output || !def().inputs[at.slot].Is(kShapeOnly), "the kernel reads ", slot,
                 ", but the record gives it only that input's shape.");
  const DType actual = type(slot, index).dtype;
  OPGRAD_REQUIRE(dtype.value_or(actual) == actual, "the kernel takes ", slot, " for ", *dtype,
                 ", but it is ", actual, ".");
  KernelBuffer* buffer = FindBuffer(at, index);
  if (!buffer->used) {
    OPGRAD_REQUIRE(!sealed_, "a bound call must ask for ", slot, " while it binds.");
    buffer->used = true;
  }
  return buffer;
}

void* const* KernelContext::AddScratch(int64_t bytes) const {
  OPGRAD_REQUIRE(!sealed_, "scratch memory is reserved while binding. Ask for it in a kernel that ",
                 "returns a Call, before returning.");
  OPGRAD_REQUIRE(bytes >= 0, "the kernel asks for a negative amount of scratch memory.");
  buffers_.push_back(std::make_unique<KernelBuffer>(
      KernelBuffer{.role = KernelBuffer::kScratch, .bytes = bytes, .used = true}));
  return &buffers_.back()->address;
}

const KernelBuffer* KernelContext::AddThreadScratch(int64_t bytes) const {
  const int64_t lines = bytes <= 0 ? bytes : AddSizes(bytes, kAlignment - 1) / kAlignment;
  AddScratch(MultiplySizes(lines, kAlignment * ThreadCount()));
  buffers_.back()->thread_stride = lines * kAlignment;
  return buffers_.back().get();
}

Buffer<const std::byte> KernelContext::Prepared(std::string_view slot,
                                                Preparation preparation) const {
  OPGRAD_REQUIRE(!sealed_, "an input can be prepared only while binding.");
  const KernelBuffer& input = *FindBuffer(Find(slot), 0);
  buffers_.push_back(std::make_unique<KernelBuffer>(
      KernelBuffer{.role = KernelBuffer::kPrepared,
                   .slot = input.slot,
                   .bytes = preparation.bytes,
                   .used = true,
                   .strided = input.strided,
                   .preparation = std::make_shared<Preparation>(std::move(preparation))}));
  return {&buffers_.back()->address, buffers_.back()->bytes};
}

void* KernelContext::FindHost(std::string_view name, const std::type_info& type,
                              bool as_const) const {
  for (const KernelEnvironment::HostObject& host : environment_->host_objects) {
    if (host.name != name) continue;
    OPGRAD_REQUIRE(*host.type == type, "the host object ", Quoted(name),
                   " has another type than the kernel expects.");
    OPGRAD_REQUIRE(as_const || !host.is_const, "the host object ", Quoted(name),
                   " is const, so the kernel must ask for it as const.");
    return host.object;
  }
  Fail("the kernel needs the host object ", Quoted(name), ". Give it to Executor::Bind.",
       Suggest(name, NamesOf(environment_->host_objects)));
}

void KernelContext::Seal(bool all_used) {
  sealed_ = true;
  for (const auto& buffer : buffers_) {
    const bool shape_only =
        buffer->role == KernelBuffer::kInput && def().inputs[buffer->slot].Is(kShapeOnly);
    buffer->used |= all_used && !shape_only;
  }
}

}  // namespace opgrad
