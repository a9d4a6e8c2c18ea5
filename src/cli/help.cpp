#include <fmt/format.h>

#include <map>

#include "cli/arguments.hpp"
#include "properties/engine/property.hpp"

namespace tilecheck {
namespace {

const std::map<std::string_view, std::string_view>& help_footers() {
  static const std::map<std::string_view, std::string_view> footers{
      {"", R"(Exit status: 0 nothing found; 1 a finding; 2 bad usage or input; 3 could not run,
or judged nothing.

Examples:
  tilecheck check                 # the built-in simulator, for 10 seconds
  tilecheck check --backend ttnn --time 1800 --out night
  tilecheck replay night --backend ttnn
  tilecheck check --help          # each command has its options and examples)"},
      {"check",
       R"(With no --cases or --time it runs for 10 seconds, or with --from until each single change
of each call has run. Failures that are saved in --out are replayed first.
Ctrl-C ends it in good order, and --resume goes on.

Examples:
  tilecheck check --op reshard,to_layout --dtype bfloat16 --time 60
  tilecheck check --backend ttnn --op matmul --tile-aligned --min-elements 65536
  tilecheck check --backend ttnn --op 'ttnn.moreh_*,attention' --time 600
  tilecheck check --ops my_ops.py --cases 500
  tilecheck check --from calls --backend ttnn --time 3600        # around a model's calls
  tilecheck check --fault reshard-dram-stride --op reshard       # finds a planted bug
  tilecheck check --backend ttnn --python venv/bin/python --time 28800 --out night --resume
  tilecheck check --seed 7 --cases 1000000 --shard 2/8 --out shard2 --junit shard2.xml)"},
      {"import",
       R"(A capture from ttnn.graph.end_graph_capture_to_file is best: the arguments of its calls are in
the .python_io.json beside it. No weights are kept, and nothing in a file is evaluated.

Examples:
  tilecheck import capture.json --out calls
  tilecheck import ttnn_operations_master.json --out calls --python venv/bin/python
  tilecheck check --from calls --backend ttnn)"},
      {"merge",
       R"(A run that is given twice counts once. Missing and unfinished shards get a warning.
The exit status is 1 if there is a finding.

Examples:
  tilecheck merge shard1 shard2 shard3 --out all
  tilecheck merge shard* --out all --junit all.xml --json > all.json)"},
      {"report", R"(Examples:
  tilecheck report tilecheck-out
  tilecheck report night -o night.html)"},
      {"replay", R"(A folder stands for the .json files in and below it.

Examples:
  tilecheck replay tilecheck-out/wrong_value-reshard.json --fault reshard-dram-stride
  tilecheck replay cases --backend torch --junit cases.xml
  tilecheck replay case.json --dump tensors)"},
      {"shrink",
       R"(The exit status is 1 if it has shrunk a failure, and 0 if the case does not fail.

Examples:
  tilecheck shrink big.json -o small.json
  tilecheck shrink model.json --backend ttnn --time 600 > small.json)"},
      {"explain", R"(Examples:
  tilecheck explain case.json
  tilecheck explain case.json --json)"},
      {"fuzz",
       R"(With no --cases or --time it runs for 60 seconds. The corpus grows in .corpus under --out, which
several runs may share.

Examples:
  tilecheck fuzz --time 600 --jobs 2
  tilecheck fuzz my-model-cases      # searches around your shapes
  tilecheck fuzz --backend metal --python ~/tt/bin/python --time 1200
  tilecheck fuzz --merge)"},
      {"generate", R"(With no --cases or --time it writes 100.

Examples:
  tilecheck generate --op matmul --cases 20 --out cases
  tilecheck generate --seed 7 --cases 1000 --shard 2/8 --out cases2)"},
      {"faults", R"(Examples:
  tilecheck faults
  tilecheck faults --score --no-fuzzer --fault reshard-dram-stride)"},
      {"ops", R"(A name, a family or a pattern from this list can be given to `check --op`.

Examples:
  tilecheck ops
  tilecheck ops --ops my_ops.py
  tilecheck ops --backend ttnn --python venv/bin/python    # what is covered, and what is not)"},
      {"export", R"(Examples:
  tilecheck export small.json --to ttnn > test_bug.py
  tilecheck export small.json --to report > bug.md    # runs the case, and varies it
  tilecheck export loop.json --to nki > kernel.py)"},
      {"metal",
       R"(tilecheck is the command's chip, so it needs no card and no vendor's compiler. It does not work
out a compute kernel's arithmetic, so assertions on such results will fail.

Examples:
  tilecheck metal -- pytest test_my_op.py
  tilecheck metal --arch blackhole --seed 7 --junit metal.xml -- python model.py)"},
      {"nki", R"(Examples:
  tilecheck nki kernel.py:row_sum --arg 128x512:float32
  tilecheck nki kernel.py:matmul --arg KxM:bfloat16 --arg KxN:bfloat16 --dim K=128..1024:128 \
      --reference kernel.py:reference
  tilecheck nki conv2d.py:fused_conv --arg 4x128x32x16:float32 --arg 128x128x3x3:float32 \
      --arg 128:float32 --arg pool_size=2 --reference conv2d_numpy.py:fused_conv)"}};
  return footers;
}

std::string property_list() {
  std::string text = "Properties:\n";
  for (const Property& property : all_properties())
    text += fmt::format("  {:12}{}\n", property.name, property.summary);
  return text + "\n";
}

}  // namespace

std::string help_footer(std::string_view command) {
  const bool takes_properties = command == "check" || command == "generate";
  return (takes_properties ? property_list() : "") + std::string(help_footers().at(command));
}

}  // namespace tilecheck
