#include <fmt/format.h>

#include <algorithm>

#include "campaign/earlier_failures.hpp"
#include "campaign/run_settings.hpp"
#include "campaign/runs.hpp"
#include "campaign/working_corpus.hpp"
#include "core/terminal.hpp"
#include "model/model_folder.hpp"

namespace tilecheck {
namespace {

class CheckRun {
 public:
  CheckRun(const RunRequest& request, const RunObserver& observer, RunRecord start,
           std::optional<FuzzOptions> fuzzing, std::vector<ModelCall> model = {})
      : request_(request),
        observer_(observer),
        fuzzing_(std::move(fuzzing)),
        model_(std::move(model)),
        make_backend_(backend_factory(request)),
        known_(request.known),
        recorder_(request, std::move(start)),
        earlier_(recorder_, scope_of(request)),
        earlier_seconds_(record().totals.seconds) {}

  RunOutcome run() {
    if (request_.resume) say_where_it_starts();
    try {
      known_.replay(make_backend_);
      CampaignTotals totals = run_campaign(options(), make_backend_, listener());
      const bool finished = !interrupted && totals.lost.empty();
      for (Discovery& found : totals.discoveries) {
        if (observer_.reproducer) found.reproducer = observer_.reproducer(found);
      }
      recorder_.finish(std::move(totals), finished);
    } catch (const HarnessError& error) {
      RunOutcome outcome{record(), recorder_.trouble(), false, earlier_.fixed(), known_};
      outcome.record.totals.lost = error.what();
      return outcome;
    }
    return {record(), recorder_.trouble(), true, earlier_.fixed(), known_};
  }

 private:
  const RunRecord& record() const { return recorder_.record(); }

  CampaignOptions options() const {
    return {.seed = record().settings.seed,
            .scope = scope_of(request_),
            .properties = request_.properties,
            .cases = request_.cases,
            .seconds = request_.seconds,
            .jobs = request_.jobs,
            .shrink_seconds = request_.shrink_seconds.value_or(kDefaultShrinkSeconds),
            .known = known_.unfixed(),
            .interrupted = &interrupted,
            .shard = record().settings.shard,
            .resumed = record().totals,
            .saved = earlier_.to_replay(),
            .fuzzing = fuzzing_,
            .model = model_};
  }

  CampaignListener listener() {
    return {
        .discovered =
            [this](Discovery& discovery) {
              recorder_.save_case(discovery);
              observer_.found(discovery, false);
            },
        .progressed =
            [this](const CampaignTotals& totals, bool news) {
              recorder_.save(totals, news);
              observer_.progressed(totals, totals.seconds - earlier_seconds_,
                                   fraction_done(totals));
            },
        .sighted = [this](Discovery& discovery) { recorder_.save_case(discovery); },
        .dismissed = [this](const Discovery& discovery) { recorder_.discard_unshrunk(discovery); },
        .replayed =
            [this](const Discovery& saved, bool passes) {
              passes ? observer_.passed(earlier_.note_pass(saved)) : observer_.found(saved, true);
            }};
  }

  void say_where_it_starts() const {
    const std::string title = run_title(record().settings);
    const std::string cases = counted(record().totals.cases, "case");
    std::string line = fmt::format("resuming {} after {}", title, cases);
    if (!recorder_.resumes()) {
      line = fmt::format("nothing to resume in {}; starting {}", recorder_.folder(), title);
    } else if (fraction_done(record().totals) >= 1) {
      line = fmt::format("{} has ended after {}; a larger --cases or --time goes on", title, cases);
    }
    say(line + "\n", stderr);
  }

  double fraction_done(const CampaignTotals& totals) const {
    double done = request_.seconds ? totals.seconds / std::max(*request_.seconds, 1e-3) : 0;
    if (request_.cases) {
      const int64_t share = std::max<int64_t>(record().settings.shard.share_of(*request_.cases), 1);
      done = std::max(done, static_cast<double>(totals.cases) / static_cast<double>(share));
    }
    return std::min(done, 1.0);
  }

  const RunRequest& request_;
  const RunObserver& observer_;
  std::optional<FuzzOptions> fuzzing_;
  std::vector<ModelCall> model_;
  BackendFactory make_backend_;
  KnownFailures known_;
  Recorder recorder_;
  EarlierFailures earlier_;
  double earlier_seconds_;
};

}  // namespace

RunOutcome run_check(const RunRequest& request, const RunObserver& observer) {
  // First, so that --op knows the functions that the model calls.
  std::vector<ModelCall> model =
      request.from.empty() ? std::vector<ModelCall>() : read_model_folder(request.from);
  return CheckRun(request, observer, new_record(request, seed_of(request)), {}, std::move(model))
      .run();
}

RunOutcome run_guided(const RunRequest& request, const std::vector<std::string>& targets,
                      const std::vector<std::string>& seeds, const RunObserver& observer) {
  RunRequest narrowed = request;
  for (const Property& property : all_properties()) {
    if (targets.size() == 1 && (property.world == WorldKind::loops) == (targets[0] == "loops"))
      narrowed.properties.emplace_back(property.name);
  }
  return CheckRun(narrowed, observer, new_fuzz_record(request, targets),
                  fuzz_options(request, seeds))
      .run();
}

}  // namespace tilecheck
