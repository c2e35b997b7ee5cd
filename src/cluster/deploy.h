#pragma once

#include "cluster/advisor.h"
#include "cluster/registry.h"
#include "cluster/stages.h"
#include "dataflow/program.h"

namespace weir::cluster {

// What a new deployment is fitted into.
struct Setting {
  const Declared& declared;
  std::span<const mesh::Member> members;
  std::string self;
  Advisor& advisor;
};

// Gives the rule its stages: those of its last version or of other rules where they are equal, else new ones.
// Two nodes that deploy the same rule on the same definitions give it the same stages.
Result<Deployment> deploy(const dataflow::Program& program, const dataflow::Object& rule,
                          const Setting& setting);

// Whether `next` carries on from the state of `last`.
bool keeps_state(const Deployment& last, const Deployment& next);

// How this node runs users' operators.
struct Hosting {
  custom::Declarations declared;
  custom::Hosting programs;
};

// A deployment's rule in a program of its own.
struct LoadedRule {
  static Result<std::unique_ptr<LoadedRule>> load(const Deployment& deployment, dataflow::Outputs& outputs,
                                                  const Hosting& hosting);
  LoadedRule(dataflow::Outputs& outputs, dataflow::ProgramOptions options)
      : program(outputs, std::move(options)) {}

  const plan::Plan& plan() const { return flow->plan(); }

  dataflow::Program program;
  dataflow::Flow* flow = nullptr;
  std::vector<Stage> stages;
};

}  // namespace weir::cluster
