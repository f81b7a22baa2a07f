#include "opgrad/framework/testing/setting.h"

namespace opgrad::testing {

std::vector<Setting> EverySetting() {
  std::vector<Setting> settings;
  for (Backend backend : {Backend::kReference, Backend::kCpu}) {
    for (DType dtype : {DType::kFloat32, DType::kFloat64}) {
      for (int threads : {1, 3}) settings.push_back({backend, dtype, threads});
    }
  }
  return settings;
}

std::string ToString(const Setting& setting) {
  return StrCat(setting.backend, "_", setting.dtype, "_", setting.threads,
                setting.threads == 1 ? "_thread" : "_threads");
}

}  // namespace opgrad::testing
