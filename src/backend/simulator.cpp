#include "backend/simulator.hpp"

#include <algorithm>

#include "case/fill.hpp"
#include "device/device.hpp"
#include "device/host_transfer.hpp"
#include "device/outcome.hpp"
#include "loops/run.hpp"
#include "ops/ops.hpp"

namespace tilecheck {
namespace {

/// Plays the host program of one case.
class Session {
 public:
  Session(const Case& test_case, const Plan& plan, Memory& memory, DeviceOptions options,
          const OpRunner& runner)
      : runner_(runner),
        case_(test_case),
        plan_(plan),
        memory_(memory),
        device_(plan.chip, memory, options, test_case.steps.size()),
        tensors_(plan.tensors.size()),
        latest_(plan.tensors.size()) {
    run_.steps.resize(test_case.steps.size());
  }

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
    if (planned.result) return produce(index, *planned.result);
    for (const TensorId id : planned.inputs)
      device_.deallocate(std::exchange(tensors_[id], nullptr));
    if (step.op == Op::record_event) device_.record_event(step.event);
    if (step.op == Op::wait_for_event) device_.wait_for_event(step.event);
    if (step.op == Op::begin_trace) device_.begin_trace(step.trace);
    if (step.op == Op::end_trace) device_.end_trace();
    if (step.op == Op::execute_trace) device_.execute_trace(step.trace);
  }

  void produce(size_t index, TensorId result) {
    const Step& step = case_.steps[index];
    std::vector<DeviceTensor> inputs;
    for (const TensorId id : plan_.steps[index].inputs) inputs.push_back(tensors_[id]);
    const auto keep = [this, index, result](size_t at, HostTensor values) {
      seen_last_ = result;
      latest_[result] = run_.snapshots[{at, index}] =
          std::make_shared<const HostTensor>(std::move(values));
    };
    if (step.op == Op::read)
      return device_.read(inputs[0],
                          [keep, index](HostTensor values) { keep(index, std::move(values)); });

    if (!step.into) allocate(index, result);
    if (is_device_op(step.op)) {
      runner_({device_, step, std::move(inputs), tensors_[result]});
    } else {
      device_.write(tensors_[result], [&step, &type = plan_.type(result)] {
        return host_values(step.data, type.shape, type.dtype);
      });
    }
    device_.observe(tensors_[result], keep);
    if (step.op == Op::input) device_.finish_queue();
  }

  void allocate(size_t index, TensorId id) {
    const DeviceTensor& tensor = tensors_[id] =
        device_.allocate(plan_.tensors[id].name, plan_.type(id));
    run_.steps[index].allocation = {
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
  const Case& case_;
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

  Run run(const Case& test_case, const Plan& plan, RunOptions options) override {
    const bool two_queues =
        std::ranges::any_of(test_case.steps, [](const Step& step) { return step.queue != 0; });
    Run run = Session(test_case, plan, memory_,
                      {test_case.schedule, faults_, options.program_cache, two_queues}, runner_)
                  .run();
    memory_.trim();
    return run;
  }

  std::shared_ptr<loops::KernelRun> run_kernel(const loops::Kernel& kernel,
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
  return std::make_unique<Simulator>(faults, Capabilities{}, run_op);
}

std::unique_ptr<Backend> make_simulator(Capabilities offer, OpRunner runner) {
  return std::make_unique<Simulator>(Faults{}, std::move(offer), std::move(runner));
}

}  // namespace tilecheck
