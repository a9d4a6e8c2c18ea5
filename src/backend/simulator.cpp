#include <algorithm>

#include "backend/choice.hpp"
#include "case/signature.hpp"
#include "case/step.hpp"
#include "faults/variants/variants.hpp"
#include "neuron/engines/engines.hpp"
#include "tensix/device/device.hpp"
#include "tensix/device/program.hpp"
#include "tensix/ops/ops.hpp"

namespace tilecheck {
namespace {

/// Plays the host program of one case.
class Session {
 public:
  Session(const OpCase& test_case, const Plan& plan, Memory& memory, DeviceOptions options,
          const OpRunner& runner)
      : runner_(runner),
        case_(test_case),
        plan_(plan),
        memory_(memory),
        device_(plan.chip, memory, options, test_case.steps.size()),
        tensors_(plan.tensors.size()),
        latest_(plan.tensors.size()),
        run_(plan) {}

  Run run() && {
    try {
      issue_steps();
      device_.finish();
      if (!run_.refusal) wind_up();
    } catch (DeviceFault& fault) {
      run_.fault = std::move(fault.finding);
      keep_last_seen();
    }
    if (device_.unwritten()) run_.fault = device_.unwritten();
    for (size_t index = 0; index < run_.steps.size(); ++index)
      run_.steps[index].counters = device_.counters(index);
    return std::move(run_);
  }

 private:
  void issue_steps() {
    for (size_t index = 0; index < case_.steps.size(); ++index) {
      try {
        issue(index);
      } catch (DeviceRefusal& refusal) {
        run_.refusal = {index, std::move(refusal.reason)};
        return;
      }
    }
  }

  void issue(size_t index) {
    const Step& step = case_.steps[index];
    const PlannedStep& planned = plan_.steps[index];
    device_.begin_step(index, step.queue);
    if (!planned.results.empty()) return produce(index);
    for (const TensorId id : planned.inputs)
      device_.deallocate(std::exchange(tensors_[id], nullptr));
    if (step.op == Op::record_event) device_.record_event(step.text("event"));
    if (step.op == Op::wait_for_event) device_.wait_for_event(step.text("event"));
    if (step.op == Op::begin_trace) device_.begin_trace(step.text("trace"));
    if (step.op == Op::end_trace) device_.end_trace();
    if (step.op == Op::execute_trace) device_.execute_trace(step.text("trace"));
  }

  void produce(size_t index) {
    const Step& step = case_.steps[index];
    const PlannedStep& planned = plan_.steps[index];
    std::vector<DeviceTensor> inputs;
    inputs.reserve(planned.inputs.size());
    for (const TensorId id : planned.inputs) inputs.push_back(tensors_[id]);
    if (step.op == Op::read)
      return device_.read(
          inputs[0], [this, index](HostTensor values) { keep({index, index}, std::move(values)); });
    for (const TensorId id : planned.results) {
      if (!step.into) allocate(id);
    }
    for (size_t result = 0; result < planned.results.size(); ++result) {
      const DeviceTensor& output = tensors_[planned.results[result]];
      if (is_upload(step.op)) {
        device_.write(output, [&step, spec = output->spec] {
          return host_values(step.data, spec->shape(), spec->dtype());
        });
      } else if (element_count(output->spec->shape()) > 0) {
        runner_({device_, step, inputs, output, result});
      }
      device_.observe(output, [this, index, result](size_t at, HostTensor values) {
        keep({at, index, result}, std::move(values));
      });
    }
    if (step.op == Op::input) device_.finish_queue();
  }

  void keep(Execution execution, HostTensor values) {
    seen_last_ = plan_.steps[execution.step].results[execution.result];
    latest_[*seen_last_] = run_.snapshots[execution] =
        std::make_shared<const HostTensor>(std::move(values));
  }

  void allocate(TensorId id) {
    const DeviceTensor& tensor = tensors_[id] =
        device_.allocate(plan_.tensors[id].name, plan_.type(id));
    run_.tensors[id].allocation = {
        tensor->spec->sizes(), tensor->address, tensor->reserved,
        [spec = tensor->spec](int64_t position) { return spec->place_of(position); }};
  }

  /// After a fault, so that the tensors up to it can still be dumped.
  void keep_last_seen() {
    for (TensorId id = 0; id < tensors_.size(); ++id) {
      if (tensors_[id] && latest_[id]) run_.final_values[id] = latest_[id];
    }
  }

  void wind_up() {
    for (TensorId id = 0; id < tensors_.size(); ++id) {
      if (plan_.tensors[id].on_host) run_.final_values[id] = latest_[id];
      if (!tensors_[id]) continue;
      // Every write is followed by a snapshot, so nothing has touched the one seen last. A tensor
      // of a trace that never ran holds nothing.
      if (id == seen_last_) {
        run_.final_values[id] = latest_[id];
      } else if (latest_[id]) {
        HostTensor values = copy_from_device(memory_, *tensors_[id]).values;
        run_.final_values[id] = values == *latest_[id]
                                    ? latest_[id]
                                    : std::make_shared<const HostTensor>(std::move(values));
      }
      device_.deallocate(tensors_[id]);
    }
    run_.leaked_bytes = device_.bytes_in_use();
  }

  const OpRunner& runner_;
  const OpCase& case_;
  const Plan& plan_;
  Memory& memory_;
  Device device_;
  std::vector<DeviceTensor> tensors_;
  std::vector<SharedTensor> latest_;
  std::optional<TensorId> seen_last_;
  Run run_;
};

class Simulator : public Backend {
 public:
  Simulator(Faults faults, Capabilities offer, OpRunner runner)
      : faults_(faults), offer_(std::move(offer)), runner_(std::move(runner)) {}

  const Capabilities& capabilities() const override { return offer_; }

  Run run(const Case& test_case, RunOptions options) override {
    const OpCase& ops = test_case.ops();
    const bool two_queues =
        std::ranges::any_of(ops.steps, [](const Step& step) { return step.queue != 0; });
    Run run = Session(ops, test_case.plan(), memory_,
                      {ops.timing_seed, faults_, options.program_cache, two_queues}, runner_)
                  .run();
    memory_.trim();
    return run;
  }

  std::shared_ptr<loops::KernelRun> run_kernel(const loops::LoopKernel& kernel,
                                               const loops::KernelRequest& request) override {
    return std::make_shared<loops::KernelRun>(loops::run(kernel, request, faults_));
  }

 private:
  Faults faults_;
  Capabilities offer_;
  OpRunner runner_;
  Memory memory_;
};

}  // namespace

std::unique_ptr<Backend> make_simulator(Faults faults) {
  // An op without a function is an error now, and not at its first call.
  function_of(Op::neg);
  return std::make_unique<Simulator>(faults, Capabilities{}, [faults](const OpCall& call) {
    if (!faults.any() || !run_faulty_variant(call)) function_of(call.step.op)(call);
  });
}

std::unique_ptr<Backend> make_simulator(Capabilities offer, OpRunner runner) {
  return std::make_unique<Simulator>(Faults{}, std::move(offer), std::move(runner));
}

}  // namespace tilecheck
