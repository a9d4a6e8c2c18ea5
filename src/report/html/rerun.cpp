#include <algorithm>

#include "backend/choice.hpp"
#include "case/validate.hpp"
#include "neuron/engines/engines.hpp"
#include "properties/loops/oracles.hpp"
#include "report/html/contents.hpp"

namespace tilecheck {
namespace {

class CollisionKeeper : public Backend {
 public:
  explicit CollisionKeeper(const Faults& faults) : faults_(faults) {}

  Run run(const Case& test_case, RunOptions options) override {
    return simulator_->run(test_case, options);
  }

  std::shared_ptr<loops::KernelRun> run_kernel(const loops::LoopKernel& kernel,
                                               const loops::KernelRequest& request) override {
    collision.reset();
    return std::make_shared<loops::KernelRun>(loops::run(kernel, request, faults_, &collision));
  }

  std::optional<loops::Collision> collision;

 private:
  Faults faults_;
  std::unique_ptr<Backend> simulator_ = make_simulator(faults_);
};

bool is_quick(const Case& test_case) {
  constexpr int64_t kMostSteps = 20'000;
  constexpr int64_t kMostElements = 1 << 23;
  constexpr int64_t kMostProducts = 1 << 28;
  if (test_case.world() == WorldKind::loops) {
    const KernelWorkload work = workload_of(test_case.loops().kernel);
    return work.instances <= kMostSteps && work.accessed_elements <= kMostElements &&
           work.products <= kMostProducts;
  }
  const Workload work = workload_of(test_case.ops(), test_case.plan());
  return work.steps <= kMostSteps && work.stored_elements <= kMostElements &&
         work.products <= kMostProducts;
}

}  // namespace

std::optional<Rerun> rerun_on_simulator(const Case& test_case, const BackendChoice& choice) {
  if (choice.backend != "sim" || !choice.program.empty()) return std::nullopt;
  if (!std::ranges::all_of(choice.faults, is_planted_fault)) return std::nullopt;

  if (!is_quick(test_case)) return std::nullopt;
  CollisionKeeper simulator(faults_of(choice));
  Rerun rerun{judge(test_case, simulator)};
  rerun.collision = std::move(simulator.collision);
  return rerun;
}

bool is_planted_fault(std::string_view name) {
  return std::ranges::count(names_of(Fault{}), name) > 0;
}

}  // namespace tilecheck
