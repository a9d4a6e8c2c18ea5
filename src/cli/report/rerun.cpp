#include "cli/report/rerun.hpp"

#include <algorithm>

#include "backend/simulator.hpp"
#include "case/workload.hpp"
#include "loops/run.hpp"
#include "properties/oracles/loop_workload.hpp"

namespace tilecheck::cli {
namespace {

class CollisionKeeper : public Backend {
 public:
  explicit CollisionKeeper(const Faults& faults) : faults_(faults) {}

  Run run(const Case& test_case, const Plan& plan, RunOptions options) override {
    return simulator_->run(test_case, plan, options);
  }

  std::shared_ptr<loops::KernelRun> run_kernel(const loops::Kernel& kernel,
                                               const loops::KernelRequest& request) override {
    collision.reset();
    return std::make_shared<loops::KernelRun>(loops::run(kernel, request, faults_, &collision));
  }

  std::optional<loops::Collision> collision;

 private:
  Faults faults_;
  std::unique_ptr<Backend> simulator_ = make_simulator(faults_);
};

bool is_quick(const Case& test_case, const Plan& plan) {
  constexpr int64_t kMostSteps = 20'000;
  constexpr int64_t kMostElements = 1 << 23;
  constexpr int64_t kMostProducts = 1 << 28;
  if (test_case.kernel) {
    const KernelWorkload work = workload_of(*test_case.kernel);
    return work.instances <= kMostSteps && work.accessed_elements <= kMostElements &&
           work.products <= kMostProducts;
  }
  const Workload work = workload_of(test_case, plan);
  return work.steps <= kMostSteps && work.stored_elements <= kMostElements &&
         work.products <= kMostProducts;
}

}  // namespace

std::optional<Rerun> rerun_on_simulator(const Case& test_case, const Arguments& arguments) {
  if (arguments.backend != "sim" || !arguments.program.empty()) return std::nullopt;
  if (!std::ranges::all_of(arguments.faults, is_planted_fault)) return std::nullopt;
  const Plan plan = validate(test_case);
  if (!is_quick(test_case, plan)) return std::nullopt;
  CollisionKeeper simulator(faults_of(arguments));
  Rerun rerun{judge(test_case, plan, simulator)};
  rerun.collision = std::move(simulator.collision);
  return rerun;
}

bool is_planted_fault(std::string_view name) {
  return std::ranges::count(names_of(Fault{}), name) > 0;
}

}  // namespace tilecheck::cli
