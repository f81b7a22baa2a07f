#pragma once

#include "opgrad/framework/registry/op_def.h"
#include "opgrad/proto/framework.pb.h"

// Values to and from their descriptions. A description that makes no sense is an Error.
namespace opgrad {

TensorDesc::DType ToDesc(DType dtype);
DType FromDesc(TensorDesc::DType dtype);

TensorDesc ToDesc(const Tensor& tensor);
Tensor FromDesc(const TensorDesc& desc);

OpDesc::Attr ToDesc(std::string_view name, const Attribute& attribute);
Attrs FromDesc(const google::protobuf::RepeatedPtrField<OpDesc::Attr>& descs);

Shape FromDesc(const google::protobuf::RepeatedField<int64_t>& sizes);

// Puts each description at the index of its slot. `side` is "input" or "output".
void SortSlots(const google::protobuf::RepeatedPtrField<OpDesc::Slot>& descs,
               const std::vector<SlotDef>& slots, std::string_view side,
               std::vector<const OpDesc::Slot*>& sorted);

}  // namespace opgrad
