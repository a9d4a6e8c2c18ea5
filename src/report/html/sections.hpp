#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "case/case.hpp"
#include "case/validate.hpp"
#include "core/finding.hpp"
#include "neuron/engines/engines.hpp"
#include "properties/engine/totals.hpp"
#include "report/html/contents.hpp"
#include "report/html/html.hpp"
#include "tensix/tensor/tensor_spec.hpp"

namespace tilecheck {

/// What went wrong, how to replay it, and every figure that applies. Its id is "finding-NUMBER".
Html finding_card(const ReportedFinding& reported, size_t number);

/// Folded away: the case and its memory.
Html other_case_card(const OtherCase& other);

/// "3 findings", "No findings" or "No case could run"
std::string report_verdict(const ReportContents& contents);

/// The top of the page: the verdict, what was run, and whatever makes the verdict incomplete.
Html overview(const ReportContents& contents);

/// A row for each finding. The first `with_cards` link to their cards.
Html finding_index(const std::vector<ReportedFinding>& findings, size_t with_cards);

/// Of `check --from`: a row for each call.
Html model_section(const CallReports& model);

/// The calls of each op by the placement of its first input, and what else the cases reached.
Html coverage_section(const CampaignTotals& totals);

/// The case as JSON with the step at fault marked, and a loop kernel as NKI too. A long one is cut
/// down to the lines around that step, and says so.
Html case_listing(const Case& test_case, std::optional<size_t> step);

/// A figure for each tensor that a step uses or that lies in L1 as it runs: every core's or bank's
/// bytes, with the payload against each kind of padding. With no step, it is the last with a
/// result.
Html memory_figures(const OpCase& test_case, const Plan& plan, std::optional<size_t> step);

/// A figure of the tensor as it is stored, with its wrong elements over its tile and shard borders.
/// Its size is bounded. Nothing, unless the runs are in order and within the tensor.
Html wrong_map(const std::string& name, const TensorSpec& spec, std::span<const ElementRun> wrong);

/// A figure with a lane for each engine and DMA queue, around the two instructions, marked A and B.
Html race_timeline(const loops::LoopKernel& kernel, const loops::Collision& race);

}  // namespace tilecheck
