#include "driver/files/attributes.h"
#include "driver/runtime/memory/device_memory.h"
#include "driver/runtime/memory/geometry.h"

namespace accelstat {

// One file for each number of the view, so that the two cannot drift apart.
Attributes MemoryAttributes(DeviceMemory& memory) {
  using Field = google::protobuf::FieldDescriptor;
  const google::protobuf::Descriptor* fields = accel::v1::MemoryView::descriptor();
  const google::protobuf::Reflection* values = accel::v1::MemoryView::GetReflection();
  Attributes files;
  for (const PoolKind& pool : kPools) {
    for (int i = 0; i < fields->field_count(); ++i) {
      const Field* field = fields->field(i);
      const bool wide = field->type() == Field::TYPE_UINT64;
      if (!wide && field->type() != Field::TYPE_UINT32) continue;
      Attribute& file = files.emplace_back();
      file.path = fmt::format("memory/{}/{}", pool.folder, field->name());
      file.show = [&memory, type = pool.type, values, field, wide] {
        const accel::v1::MemoryView view = memory.Figures(type);
        return fmt::format("{}\n",
                           wide ? values->GetUInt64(view, field) : values->GetUInt32(view, field));
      };
      if (field->name().starts_with("peak_")) {
        file.clear = [&memory, type = pool.type] { memory.ResetPeak(type).IgnoreError(); };
      }
    }
  }
  return files;
}

}  // namespace accelstat
