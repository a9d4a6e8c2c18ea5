#pragma once

#include "case/declaration.hpp"
#include "properties/ops/draft.hpp"
#include "properties/ops/edits.hpp"

/// What the search does with the calls of declared ops.
namespace tilecheck {

/// Dims and attributes that keep to the declaration and to the scope's sizes. Throws BrokenRule if
/// a range turns out empty.
DeclaredCall draw_declared_dims(Draft& draft, const Declaration& declaration);
/// Draws one attribute anew. The step is then in need of repair.
void redraw_an_argument(Choices& choices, Step& step, const DeclaredCall& call);

/// Adds a call with new inputs. Throws DeclarationMistake if draw after draw is turned down.
void add_declared_call(Draft& draft, Op op);

/// Data for each of a call's inputs, within their declared ranges. Throws BrokenRule if one is
/// empty.
std::vector<Data> draw_declared_data(Choices& choices, const Declaration& declaration,
                                     const DeclaredCall& call, InputTypes types);
/// Changes the data only if it breaks the declaration. Throws BrokenRule likewise.
void fit_declared_data(Data& data, const DeclaredInput& input, const Numbers& numbers,
                       const TensorType& type);
/// Whether integers keep to their declared range, as they may be indices.
bool keeps_to_its_range(const HostTensor& values, const DeclaredInput& input,
                        const Numbers& numbers);

/// Fits the call at `index` to its declaration, and the `input` steps before it to the call. True
/// if their types have changed, so that planning must start again. Throws BrokenRule.
bool refit_declared_call(OpCase& test_case, size_t index, InputTypes inputs);
/// The edits that the shrinker's own cannot make.
void add_declared_edits(const Case& test_case, size_t index, std::vector<Edit>& edits);
/// As `refit_declared_call`, for a recorded one, and with one extent changed if that is given.
void refit_recorded_call(OpCase& test_case, size_t index, InputTypes inputs,
                         const std::optional<NamedExtent>& change = {});
void add_recorded_edits(const Case& test_case, size_t index, std::vector<Edit>& edits);
/// How far the step's attributes are from the plainest.
double weight_of_arguments(const Step& step);

}  // namespace tilecheck
