// Micro's offline plan: a metadata entry that gives an offset to each tensor of each subgraph.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "flopwise/import/io/proto.hpp"
#include "flopwise/import/tflite/file.hpp"
#include "flopwise/model/arena_needs.hpp"

namespace flopwise::detail::tflite {

inline constexpr std::string_view offline_plan_name = "OfflineMemoryAllocation";

/// A version, a subgraph and the number of offsets come first. Micro reads only the last of these.
inline constexpr std::size_t offline_plan_header = 3;

inline std::size_t tensor_count(const File& file) {
  std::size_t count = 0;
  for (const Subgraph& subgraph : file.subgraphs) count += subgraph.tensors.size();
  return count;
}

/// An offset or -1 for each tensor. Without a plan the list is empty. It is absent for a plan that Micro cannot use.
inline std::optional<Dims> read_offline_plan(const File& file) {
  const auto entry = std::find_if(file.metadata.rbegin(), file.metadata.rend(),
                                  [](const Metadata& each) { return each.name == offline_plan_name; });
  if (entry == file.metadata.rend()) return Dims{};
  const std::string_view bytes = file.buffers[entry->buffer].data;
  const auto word = [&](std::size_t at) { return static_cast<std::int32_t>(little_endian(bytes.substr(4 * at, 4))); };
  const std::size_t count = tensor_count(file);
  if (bytes.size() / 4 < offline_plan_header + count ||
      word(offline_plan_header - 1) != static_cast<std::int64_t>(count))
    return std::nullopt;
  Dims offsets;
  for (std::size_t at = 0; at < count; ++at) offsets.push_back(word(offline_plan_header + at));
  if (std::ranges::any_of(offsets, [](std::int64_t offset) { return offset < -1; })) return std::nullopt;
  return offsets;
}

/// A model's labels may follow it as a zip archive, whose directory gives places from the start of the whole file.
inline void shift_archive(std::span<std::byte> old, std::size_t shift) {
  constexpr std::size_t end_record = 22, entry_header = 46;
  const std::string_view text(reinterpret_cast<const char*>(old.data()), old.size());
  const auto number = [&](std::size_t at, std::size_t size) { return little_endian(text.substr(at, size)); };
  const auto move_on = [&](std::size_t at) {
    const auto moved = flatbuffers::EndianScalar(static_cast<std::uint32_t>(number(at, 4) + shift));
    std::memcpy(&old[at], &moved, sizeof moved);
  };
  const std::size_t end = text.size() - std::min(text.size(), end_record);
  if (text.size() < end_record || text.substr(end, 4) != "PK\x05\x06") return;
  std::size_t at = number(end + 16, 4);
  // An archive that was only joined to the model has places of its own, and those stay right.
  if (at + number(end + 12, 4) != end) return;
  move_on(end + 16);
  for (; at + entry_header <= end; at += entry_header + number(at + 28, 2) + number(at + 30, 2) + number(at + 32, 2))
    move_on(at + 42);
}

/// The file with these offsets as its only offline plan.
///
/// A FlatBuffer's offsets are relative and point forward. So a new root table is put in front of the old bytes, which
/// stay as they are, fields that are unknown here included.
inline std::vector<std::byte> with_offline_offsets(const File& file, const std::vector<std::int32_t>& offsets) {
  using Link = flatbuffers::Offset<void>;
  constexpr int buffers_field = 4, metadata_field = 6, known_fields = 10;
  constexpr std::size_t weights_alignment = 16;
  const std::string_view old = file.bytes();
  const flatbuffers::Table& root = *file.model.raw();
  const int fields = flatbuffers::ReadScalar<flatbuffers::voffset_t>(root.GetVTable()) / 2 - 2;
  for (int field = known_fields; field < fields; ++field)
    if (root.CheckField(Table::slot(field))) refuse_file("the file has a field of a newer schema, which would be lost");
  if (old.size() > std::size_t{1} << 30) refuse_file("an offline plan is written only into a file of up to 1 GiB");

  // The builder works from the end of the file to its start, and measures from the end.
  flatbuffers::FlatBufferBuilder builder(old.size() + 1024);
  const std::size_t padding = flatbuffers::PaddingBytes(old.size(), weights_alignment);
  builder.Align(weights_alignment);
  builder.Pad(padding);
  builder.PushBytes(reinterpret_cast<const std::uint8_t*>(old.data()), old.size());
  const auto link_to = [&](const void* place) {
    return Link(
        static_cast<flatbuffers::uoffset_t>(old.data() + old.size() + padding - static_cast<const char*>(place)));
  };
  const auto table = [&](const auto& add_fields) {
    const flatbuffers::uoffset_t start = builder.StartTable();
    add_fields();
    return Link(builder.EndTable(start));
  };

  std::vector<std::int32_t> words{0, 0, static_cast<std::int32_t>(offsets.size())};
  words.insert(words.end(), offsets.begin(), offsets.end());
  for (std::int32_t& word : words) word = flatbuffers::EndianScalar(word);
  builder.ForceVectorAlignment(4 * words.size(), 1, weights_alignment);
  const auto data = builder.CreateVector(reinterpret_cast<const std::uint8_t*>(words.data()), 4 * words.size());

  std::vector<Link> buffers, metadata;
  for (const Buffer& buffer : file.buffers) buffers.push_back(link_to(buffer.table.raw()));
  if (buffers.empty()) buffers.push_back(table([] {}));  // buffer 0 stands for none
  buffers.push_back(table([&] { builder.AddOffset(Table::slot(0), data); }));
  for (const Metadata& entry : file.metadata)
    if (entry.name != offline_plan_name) metadata.push_back(link_to(entry.table.raw()));
  const auto name = builder.CreateString(offline_plan_name.data(), offline_plan_name.size());
  metadata.push_back(table([&] {
    builder.AddOffset(Table::slot(0), name);
    builder.AddElement(Table::slot(1), static_cast<std::uint32_t>(buffers.size() - 1), 0U);
  }));

  const auto buffer_list = builder.CreateVector(buffers), metadata_list = builder.CreateVector(metadata);
  const Link model = table([&] {
    builder.AddElement(Table::slot(0), file.model.scalar<std::uint32_t>(0), 0U);
    builder.AddOffset(Table::slot(buffers_field), buffer_list);
    builder.AddOffset(Table::slot(metadata_field), metadata_list);
    for (int field = 1; field < known_fields; ++field)
      if (const void* list = file.model.target(field);
          list != nullptr && field != buffers_field && field != metadata_field)
        builder.AddOffset(Table::slot(field), link_to(list));
  });
  builder.Finish(model, "TFL3");
  // Without the padding, an archive of labels that ends the old file ends the new one too.
  const auto* start = reinterpret_cast<const std::byte*>(builder.GetBufferPointer());
  std::vector<std::byte> copy(start, start + builder.GetSize() - padding);
  shift_archive(std::span(copy).last(old.size()), copy.size() - old.size());
  return copy;
}

/// The file with the offsets of an arena that was planned for its `needs`.
inline std::vector<std::byte> with_plan(const File& file, const ArenaNeeds& needs, const GraphArena& arena) {
  if (!needs.unsound.empty()) refuse_file("no plan can be written into this file. " + needs.unsound);
  if (needs.offsets_bind) refuse_file("the file was compiled for the offline plan that it has, so that must stay");
  if (arena.options.alignment < micro_alignment)
    refuse_file("Micro rounds each size up to 16 bytes, so an offline plan needs an alignment of at least 16");
  if (arena.bytes > std::numeric_limits<std::int32_t>::max())
    refuse_file("an offline plan holds offsets of up to 2 GiB, and the arena is larger");
  std::vector<std::int32_t> offsets(tensor_count(file), -1);
  for (std::size_t at = 0; at < needs.file_tensors.size(); ++at)
    offsets[needs.file_tensors[at]] = static_cast<std::int32_t>(arena.blocks[at].offset);
  return with_offline_offsets(file, offsets);
}

}  // namespace flopwise::detail::tflite
