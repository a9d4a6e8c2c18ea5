// Vectors recorded from Tenstorrent's library, against both the device and the reference.

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "case/rules.hpp"
#include "ref/ops/reference.hpp"
#include "tensix/device/allocator.hpp"
#include "tensix/device/device.hpp"
#include "tensix/device/program.hpp"
#include "tests/support.hpp"

namespace tilecheck {
namespace {

using nlohmann::json;

void for_each_record(const std::string& file, const std::string& kind, int expected_count,
                     const std::function<void(const json&, const json&, const json&)>& check) {
  std::ifstream lines("tests/golden/" + file + ".jsonl");
  int count = 0;
  for (std::string line; std::getline(lines, line);) {
    const json record = json::parse(line);
    if (!record.value("kind", "").ends_with(kind)) continue;
    SCOPED_TRACE(file + " id " + record["id"].dump());
    check(record, record["in"], record.value("out", json()));
    ++count;
  }
  EXPECT_EQ(count, expected_count);
}

/// Goes through the case reader, so that it throws InvalidInput where a user would get an error.
Plan plan_of(const json& in) {
  json step{{"op", "input"}, {"out", "x"}, {"memory", {{"buffer_type", "l1"}}}};
  for (const auto& entry : in.items()) {
    const std::string& key = entry.key();
    if (key == "shape" || key == "dtype" || key == "layout" || key == "tile") {
      step[key] = entry.value();
    } else if (key != "arch") {
      step["memory"][key] = entry.value();
    }
  }
  return case_of(step.dump(), json{{"arch", in.value("arch", "wormhole_b0")}}.dump()).plan();
}

std::array<TensorSizes, 2> both_accounts(const Plan& plan) {
  return {TensorSpec(plan.type(0), plan.chip).sizes(), ref::sizes_of(plan.type(0), plan.chip)};
}

json pair_of(Size2 size) { return {size.height, size.width}; }
uint32_t hex(const json& text) { return std::stoul(text.get<std::string>(), nullptr, 16); }

std::vector<uint32_t> hex_list(const json& list) {
  std::vector<uint32_t> words;
  for (const json& text : list) words.push_back(hex(text));
  return words;
}

std::vector<uint32_t> by_class(std::vector<uint32_t> words) {
  for (uint32_t& word : words) word = std::isnan(as_float(word)) ? 0x7fc00000 : word;
  return words;
}

std::string hex_bytes(const std::byte* bytes, int64_t count) {
  std::string text;
  for (const std::byte byte : std::span(bytes, count)) {
    text += "0123456789abcdef"[std::to_integer<int>(byte) / 16];
    text += "0123456789abcdef"[std::to_integer<int>(byte) % 16];
  }
  return text;
}

TEST(Golden, TensorLayout) {
  const std::map<std::string, std::string> causes{{"bad_tile", "not a tile shape"},
                                                  {"no_shard_spec", "is missing"},
                                                  {"shard_not_tile_multiple", "whole number of"},
                                                  {"shard_width_mismatch", "shard width"},
                                                  {"shard_height_mismatch", "shard height"},
                                                  {"too_many_shards", "shards, but only"},
                                                  {"too_many_shard_rows", "shard rows"},
                                                  {"too_many_shard_columns", "shard columns"},
                                                  {"grid_not_rectangle", "single rectangle"},
                                                  {"zero_shard", "0 is outside"},
                                                  {"block_float_row_major", "only in tile layout"}};
  for_each_record(
      "tensor_layout", "", 1500, [&](const json& record, const json& in, const json& out) {
        // Three tags mark what the vendor accepts or crashes on, and we reject.
        const std::string cause = causes.contains(record["tag"]) ? record["tag"].get<std::string>()
                                                                 : record.value("error_code", "");
        if (!cause.empty()) {
          EXPECT_THAT([&] { plan_of(in); },
                      testing::ThrowsMessage<InvalidInput>(HasSubstr(causes.at(cause))));
          return;
        }
        for (const TensorSizes& sizes : both_accounts(plan_of(in))) {
          EXPECT_EQ(out, json({{"padded_shape", sizes.padded_shape},
                               {"physical_shape", pair_of(sizes.physical_shape)},
                               {"page_shape", pair_of(sizes.page_shape)},
                               {"page_bytes", sizes.page_bytes},
                               {"packed_bytes", sizes.page_bytes * sizes.num_pages}}));
        }
      });
}

TEST(Golden, BufferSize) {
  for_each_record(
      "buffer_size", "", 600, [](const json& /*record*/, const json& in, const json& out) {
        const Plan plan = plan_of(in);
        const BufferType memory = plan.type(0).memory.buffer_type;
        for (const TensorSizes& sizes : both_accounts(plan)) {
          EXPECT_EQ(out, json({{"page_bytes", sizes.page_bytes},
                               {"packed_bytes", sizes.page_bytes * sizes.num_pages},
                               {"num_banks", plan.chip.bank_count(memory)},
                               {"alignment", plan.chip.alignment(memory)},
                               {"bottom_up", memory == BufferType::dram},
                               {"num_pages", sizes.num_pages},
                               {"num_device_pages", sizes.num_device_pages},
                               {"aligned_page_bytes", sizes.aligned_page_bytes},
                               {"aligned_bytes", sizes.aligned_page_bytes * sizes.num_device_pages},
                               {"bytes_per_bank", sizes.bytes_per_bank},
                               {"reserved_bytes_per_bank", sizes.reserved_bytes_per_bank}}));
        }
      });
}

json allocate(BankAllocator& allocator, const json& in, const json& step) {
  const int64_t banks = step.value("shards", in["banks"].get<int64_t>());
  // Validation rejects such a grid before any allocator sees it.
  if (banks > in["banks"]) return {{"error", "too_many_shards"}};
  const int64_t bytes =
      allocator.reservation(step["size"].get<int64_t>() / step["page"].get<int64_t>(), step["page"],
                            in["alignment"], banks);
  const auto address = allocator.allocate(
      bytes, step["bottom_up"], step.contains("shards") ? 0 : in["address_limit"].get<int64_t>());
  return address ? json{{"address", *address}, {"reserved", bytes}}
                 : json{{"error", "out_of_memory"}};
}

TEST(Golden, Allocator) {
  int steps = 0;
  int stale = 0;
  for_each_record("allocator", "", 200, [&](const json& record, const json& in, const json& out) {
    // No tensor makes an odd request, and a case that frees twice is a finding before it runs.
    if (record["tag"] == "odd_requests" || record["tag"] == "double_free") return;
    BankAllocator allocator(in["base"], in["base"].get<int64_t>() + in["bank_size"].get<int64_t>(),
                            in["address_alignment"]);
    for (size_t i = 0; i < in["steps"].size(); ++i) {
      const json& step = in["steps"][i];
      const int64_t used_before = allocator.used();
      if (step.contains("free"))
        allocator.free(out["steps"][step["free"].get<size_t>()]["address"]);
      json result = step.contains("free") ? json::object() : allocate(allocator, in, step);
      if (record["tag"] == "address_limit" && result.contains("error")) {
        // The vendor leaks the refused block, so the two histories part here.
        EXPECT_EQ(out["steps"][i]["error"], result["error"]);
        EXPECT_EQ(allocator.used(), used_before);
        return;
      }
      const auto lowest = allocator.lowest_occupied();
      result.update({{"used", allocator.used()},
                     {"largest_free", out["steps"][i]["largest_free"]},
                     {"lowest", lowest ? json(*lowest) : json()}});
      ASSERT_EQ(out["steps"][i], result) << "step " << i;
      // The vendor's figure can be a block that has since been merged away: record 5 reports 1,024
      // free bytes in a full bank. With equal addresses, ours is the true gap.
      ASSERT_LE(allocator.largest_free(), out["steps"][i]["largest_free"]);
      ++steps;
      stale += allocator.largest_free() != out["steps"][i]["largest_free"] ? 1 : 0;
    }
  });
  EXPECT_LT(stale, steps / 20);
}

TEST(Golden, TileOrder) {
  for_each_record("tilize", "", 19, [](const json& /*record*/, const json& in, const json& out) {
    const Plan plan = case_of(R"({"op": "input", "out": "x", "layout": "tile", "shape": )" +
                                  in["shape"].dump() + R"(, "tile": )" + in["tile"].dump() + "}",
                              R"({"dram_banks": 1})")
                          .plan();
    const TensorSpec spec(plan.type(0), plan.chip);
    // The vendor's function rejects exactly the shapes that need padding first.
    ASSERT_EQ(out.is_null(), spec.sizes().padded_shape != spec.shape());
    for (int64_t stored = 0; !out.is_null() && stored < element_count(spec.shape()); ++stored) {
      ASSERT_EQ(spec.place_of(out["order"][stored]).offset, 2 * stored);
      ASSERT_EQ(ref::place_of(plan.type(0), plan.chip, out["order"][stored]).offset, 2 * stored);
    }
  });
}

TEST(Golden, Bfloat16RoundsAsTorchDoes) {
  for_each_record(
      "formats", "bfloat16", 400, [](const json& /*record*/, const json& in, const json& out) {
        const std::vector<uint32_t> source{hex(in["f32"])};
        std::array<std::byte, 2> stored{};
        std::vector<uint32_t> lane(1);
        pack(DType::bfloat16, {}, source.data(), stored.data(), nullptr);
        unpack(DType::bfloat16, {}, stored.data(), nullptr, lane.data());
        EXPECT_EQ(by_class(lane), by_class({hex(out["torch"]) << 16}));
        EXPECT_EQ(by_class(ref::stored({{1}, DType::bfloat16, source}).words), by_class(lane));
      });
}

TEST(Golden, BlockFloatGroups) {
  for_each_record("formats", "_b", 400, [](const json& record, const json& in, const json& out) {
    const auto dtype = parse_name<DType>(record["kind"].get<std::string>(), "dtype", "");
    const std::vector<uint32_t> source = hex_list(in["f32"]);
    std::array<std::byte, 16> stored{};
    std::vector<uint32_t> lanes(16);
    std::byte exponent{};
    pack(dtype, {.cols = 16}, source.data(), stored.data(), &exponent);
    unpack(dtype, {.cols = 16}, stored.data(), &exponent, lanes.data());
    EXPECT_EQ(out["shared_exponent"], std::to_integer<int>(exponent));
    EXPECT_EQ(out["data_bytes"], hex_bytes(stored.data(), bytes_for(dtype, 16)));
    EXPECT_EQ(lanes, hex_list(out["decoded_f32"]));
    EXPECT_EQ(by_class(ref::stored({{16}, dtype, source}).words), by_class(lanes));
  });
}

TEST(Golden, BlockFloatTiles) {
  for_each_record("formats", "_tile", 2, [](const json& record, const json& in, const json& out) {
    const HostTensor source{
        {32, 32},
        parse_name<DType>(record["kind"].get<std::string>().substr(0, 9), "dtype", ""),
        hex_list(in["f32"])};
    const PlacedTensor buffer{
        "x",
        0,
        std::make_shared<TensorSpec>(TensorType{source.shape, source.dtype, Layout::tile},
                                     chip_of({})),
        0,
        0,
        1};
    Memory memory;
    memory.scramble(BufferType::dram, 0, 0, 2048, 1);
    copy_to_device(memory, source, buffer);
    EXPECT_EQ(out["tile_bytes"],
              hex_bytes(memory.at(BufferType::dram, 0, 0).data, buffer.spec->sizes().page_bytes));
    EXPECT_EQ(copy_from_device(memory, buffer).values.words, hex_list(out["decoded_f32"]));
    EXPECT_EQ(ref::stored(source).words, hex_list(out["decoded_f32"]));
  });
}

TEST(Golden, WorkSplit) {
  for_each_record(
      "work_split", "split", 400, [](const json& /*record*/, const json& in, const json& out) {
        const Core grid{in["grid_size"][0], in["grid_size"][1]};
        std::map<int64_t, int64_t> expected;
        for (const std::string group : {"1", "2"}) {
          for (const json& range : out["group_" + group]) {
            for (const Core core :
                 cores_in_shard_order({.grid = {{range[0], range[1], range[2], range[3]}}})) {
              expected[core.y * grid.x + core.x] = out["units_per_core_" + group];
            }
          }
        }
        std::map<int64_t, int64_t> dealt;
        for (const CoreWork& work : split_work(in["units"], grid, in["row_wise"]))
          dealt[work.core] = work.args[1];
        EXPECT_EQ(dealt, expected);
      });
}

/// The row-major position of the first element of a page.
int64_t first_element(const TensorSpec& spec, int64_t page) {
  const TensorSizes& sizes = spec.sizes();
  const int64_t row = page / spec.page_grid().width * sizes.page_shape.height;
  const int64_t slab = extent_from_end(sizes.padded_shape, 2);
  return (row / slab * spec.slab_rows() + row % slab) * spec.cols() +
         page % spec.page_grid().width * sizes.page_shape.width;
}

TEST(Golden, PagePlaces) {
  for_each_record(
      "work_split", "_pages", 340, [](const json& /*record*/, const json& in, const json& out) {
        const Plan plan = plan_of(in);
        const TensorSpec spec(plan.type(0), plan.chip);
        ASSERT_EQ(out["num_pages"], spec.sizes().num_pages);
        for (int64_t page = 0; page < spec.sizes().num_pages; ++page) {
          const int64_t position = first_element(spec, page);
          for (const ElementPlace& place :
               {spec.place_of(position), ref::place_of(plan.type(0), plan.chip, position)}) {
            ASSERT_EQ(place.page, page);
            const json& offset = out.contains("cores")
                                     ? out["slot_offset"][out["page_slot"][page].get<size_t>()]
                                     : out["page_offset"][page];
            ASSERT_EQ(offset, place.offset - spec.exponent_bytes());
            if (!out.contains("cores")) continue;
            ASSERT_EQ(out["cores"][out["page_core"][page].get<size_t>()],
                      json({place.core.x, place.core.y}));
          }
        }
      });
}

TEST(Golden, PagePlacesOfNdShards) {
  for_each_record("nd_pages", "", 80, [](const json& /*record*/, const json& in, const json& out) {
    const Plan plan = plan_of(in);
    const TensorSpec spec(plan.type(0), plan.chip);
    for (const TensorSizes& sizes : both_accounts(plan))
      ASSERT_EQ(out["num_pages"], sizes.num_pages);
    for (const json& page : out["pages"]) {
      const int64_t position = first_element(spec, page[0]);
      for (const ElementPlace& place :
           {spec.place_of(position), ref::place_of(plan.type(0), plan.chip, position)})
        ASSERT_EQ(page, json({place.page, place.core.x, place.core.y, place.offset}));
    }
  });
}

}  // namespace
}  // namespace tilecheck
