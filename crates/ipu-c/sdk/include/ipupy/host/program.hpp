// Control programs. Programs slice the subclasses into Program, so all state is in the base.
#pragma once

#include "debug.hpp"
#include "streams.hpp"
#include "vertices.hpp"

namespace poplar {

enum class SyncType { INTERNAL, EXTERNAL, GLOBAL };

/// A program whose code is stored once, however often it is called.
class Function {
public:
  Function() {}
  explicit Function(ipupy::Object function) : object(std::move(function)) {}
  IpupyHandle raw() const { return object.raw(); }

private:
  ipupy::Object object;
};

/// How PrintTensor lays a tensor out.
class PrintTensorFmt {
public:
  enum class FloatFormat { Auto, Fixed, Scientific, None };
  static constexpr unsigned disableThreshold = 0, disableMaxLineWidth = 0;

  PrintTensorFmt(unsigned summariseThreshold = 1000, unsigned edgeItems = 3, unsigned maxLineWidth = 75,
                 unsigned digits = 8, FloatFormat floatFormat = FloatFormat::Auto, char separator = ' ',
                 char openBracket = '[', char closeBracket = ']')
      : layout{summariseThreshold,
               edgeItems,
               maxLineWidth,
               digits,
               std::uint32_t(floatFormat),
               std::uint8_t(separator),
               std::uint8_t(openBracket),
               std::uint8_t(closeBracket)} {}
  static PrintTensorFmt disableFormatting() {
    return PrintTensorFmt(0, 0, 0, 8, FloatFormat::None, ',', '{', '}');
  }
  IpupyPrintLayout raw() const { return layout; }

private:
  IpupyPrintLayout layout;
};

namespace program {

class Program {
public:
  Program() {}
  IpupyHandle raw() const { return object.raw(); }
  bool isEmpty() const { return ipupy::checked(ipupy_program_is_empty(raw())); }

protected:
  explicit Program(IpupyOwned result) : object(result) {}
  ipupy::Object object;
};

class Sequence : public Program {
public:
  Sequence() {}
  explicit Sequence(const DebugContext &) {}
  Sequence(std::initializer_list<Program> programs, const DebugContext & = {}) {
    for (const Program &program : programs) add(program);
  }
  /// The form that older versions of Poplar had.
  template <class... Rest, class = decltype(std::initializer_list<Program>{std::declval<const Rest &>()...})>
  Sequence(const Program &first, const Rest &...rest) : Sequence({first, rest...}, DebugContext()) {}

  void add(const Program &program) {
    // The copy keeps what is added alive and unchanged, even if it is this Sequence.
    const Program added = program;
    ipupy_sequence_add(slot(), added.raw());
    ipupy::check();
  }
  IpupyOwned *slot() { return object.slot(); }
};

struct Execute : Program {
  explicit Execute(const ComputeSet &computeSet, const DebugContext &debugContext = {})
      : Program(ipupy_program_execute(computeSet.raw(), debugContext.raw())) {}
};

/// The flags only guide Poplar's compiler, and have no effect.
struct Copy : Program {
  Copy(const Tensor &source, const Tensor &destination, bool /*dontOutline*/ = false,
       const DebugContext &debugContext = {})
      : Program(ipupy_program_copy(source.raw(), destination.raw(), debugContext.raw())) {}
  Copy(const DataStream &source, const Tensor &destination, bool /*optimiseMemory*/ = false,
       const DebugContext &debugContext = {})
      : Copy(source, destination, true, nullptr, debugContext) {}
  Copy(const Tensor &source, const DataStream &destination, bool /*optimiseMemory*/ = false,
       const DebugContext &debugContext = {})
      : Copy(destination, source, false, nullptr, debugContext) {}
  Copy(const RemoteBuffer &source, const Tensor &destination, const DebugContext &debugContext = {})
      : Copy(source.getHostToIpuStream(), destination, true, nullptr, debugContext) {}
  Copy(const RemoteBuffer &source, const Tensor &destination, const Tensor &rows,
       const DebugContext &debugContext = {})
      : Copy(source.getHostToIpuStream(), destination, true, rows.raw(), debugContext) {}
  Copy(const Tensor &source, const RemoteBuffer &destination, const DebugContext &debugContext = {})
      : Copy(destination.getIpuToHostStream(), source, false, nullptr, debugContext) {}
  Copy(const Tensor &source, const RemoteBuffer &destination, const Tensor &rows,
       const DebugContext &debugContext = {})
      : Copy(destination.getIpuToHostStream(), source, false, rows.raw(), debugContext) {}

private:
  Copy(const DataStream &stream, const Tensor &tensor, bool isToTensor, IpupyHandle rows,
       const DebugContext &debugContext)
      : Program(ipupy_program_copy_stream(stream.raw(), tensor.raw(), isToTensor, rows, debugContext.raw())) {
  }
};

struct CrossReplicaCopy : Program {
  /// The map gives the receiver of each sender.
  CrossReplicaCopy(const Tensor &source, const Tensor &destination,
                   const std::map<unsigned, unsigned> &replicaMap, const DebugContext &debugContext = {}) {
    std::vector<std::size_t> pairs;
    for (const auto &pair : replicaMap) pairs.insert(pairs.end(), {pair.first, pair.second});
    object = ipupy::Object(
        ipupy_program_copy_across(source.raw(), destination.raw(), ipupy::sizes(pairs), debugContext.raw()));
  }
};

struct Repeat : Program {
  Repeat(unsigned count, const Program &body, const DebugContext &debugContext = {})
      : Program(ipupy_program_repeat(count, body.raw(), debugContext.raw())) {}
};

struct RepeatWhileTrue : Program {
  RepeatWhileTrue(const Program &condition, const Tensor &predicate, const Program &body,
                  const DebugContext &debugContext = {})
      : Program(ipupy_program_while(condition.raw(), predicate.raw(), true, body.raw(), debugContext.raw())) {
  }
};

struct RepeatWhileFalse : Program {
  RepeatWhileFalse(const Program &condition, const Tensor &predicate, const Program &body,
                   const DebugContext &debugContext = {})
      : Program(
            ipupy_program_while(condition.raw(), predicate.raw(), false, body.raw(), debugContext.raw())) {}
};

struct If : Program {
  If(const Tensor &predicate, const Program &whenTrue, const Program &whenFalse,
     const DebugContext &debugContext = {})
      : Program(ipupy_program_if(predicate.raw(), whenTrue.raw(), whenFalse.raw(), debugContext.raw())) {}
};

struct Abort : Program {
  explicit Abort(const DebugContext &debugContext = {}) : Abort("", debugContext) {}
  Abort(const std::string &message, const DebugContext &debugContext)
      : Program(ipupy_program_abort(nullptr, StringRef(message).raw(), debugContext.raw())) {}
  explicit Abort(const std::string &message) : Abort(message, DebugContext()) {}
  explicit Abort(const char *message) : Abort(message, DebugContext()) {}
};

struct AbortOnCondition : Program {
  AbortOnCondition(const Tensor &predicate, const std::string &message = "",
                   const DebugContext &debugContext = {}) {
    // The library takes a null handle for "always", so an empty tensor has to throw here.
    predicate.elementType();
    object =
        ipupy::Object(ipupy_program_abort(predicate.raw(), StringRef(message).raw(), debugContext.raw()));
  }
};

class Switch : public Program {
public:
  typedef std::vector<std::pair<std::int32_t, Program>> Cases;

  Switch(const Tensor &chooser, const Cases &cases, const Program &defaultBody,
         const DebugContext &debugContext = {})
      : control(chooser), otherwise(defaultBody), origin(debugContext) {
    for (const auto &one : cases) {
      values.push_back(one.first);
      bodies.push_back(one.second);
    }
    rebuild();
  }
  Switch(const Tensor &chooser, const Cases &cases, const DebugContext &debugContext = {})
      : Switch(chooser, cases, Program(), debugContext) {}
  Switch(const Tensor &chooser, const Program &defaultBody, const DebugContext &debugContext = {})
      : Switch(chooser, Cases(), defaultBody, debugContext) {}
  explicit Switch(const Tensor &chooser, const DebugContext &debugContext = {})
      : Switch(chooser, Cases(), Program(), debugContext) {}

  static Switch switchWithBoundsChecking(const Tensor &chooser, const Cases &cases,
                                         const DebugContext &debugContext = {}) {
    return Switch(chooser, cases, Abort("the value of a Switch matches none of its cases"), debugContext);
  }
  static Switch switchWithUnreachableDefault(const Tensor &chooser, const DebugContext &debugContext = {}) {
    return switchWithBoundsChecking(chooser, Cases(), debugContext);
  }

  Switch &add(std::int32_t value, const Program &body) {
    values.push_back(value);
    bodies.push_back(body);
    rebuild();
    return *this;
  }

private:
  void rebuild() {
    object = ipupy::Object(ipupy_program_switch(control.raw(), {values.data(), values.size()},
                                                ipupy::handles(bodies), otherwise.raw(), origin.raw()));
  }

  Tensor control;
  std::vector<std::int32_t> values;
  std::vector<Program> bodies;
  Program otherwise;
  DebugContext origin;
};

struct Call : Program {
  explicit Call(const Function &function, const DebugContext &debugContext = {})
      : Program(ipupy_program_call(function.raw(), debugContext.raw())) {}
  Call(const HostFunction &function, ArrayRef<Tensor> inputs, ArrayRef<Tensor> outputs,
       const DebugContext &debugContext = {})
      : Program(ipupy_program_call_host(function.raw(), ipupy::handles(inputs), ipupy::handles(outputs),
                                        debugContext.raw())) {}
};

/// The profile lists the steps of `body` under this name.
struct Block : Program {
  explicit Block(const Program &body, const DebugContext &debugContext = {})
      : Program(ipupy_program_block(body.raw(), debugContext.raw())) {}
  Block(const DebugContext &debugContext, const Program &body) : Block(body, debugContext) {}
};

struct Sync : Program {
  explicit Sync(SyncType, const DebugContext &debugContext = {})
      : Program(ipupy_program_sync(debugContext.raw())) {}
};

struct WriteUndef : Program {
  explicit WriteUndef(const Tensor &tensor, const DebugContext &debugContext = {})
      : Program(ipupy_program_write_undef(tensor.raw(), debugContext.raw())) {}
};

/// A promise to Poplar's compiler, which adds no step.
struct AssumeEqualAcrossReplicas : Program {
  explicit AssumeEqualAcrossReplicas(const Tensor &, const DebugContext & = {}) {}
};

struct PrintTensor : Program {
  explicit PrintTensor(const Tensor &tensor, const DebugContext &debugContext = {})
      : PrintTensor("", tensor, PrintTensorFmt(), debugContext) {}
  PrintTensor(const Tensor &tensor, const PrintTensorFmt &format, const DebugContext &debugContext = {})
      : PrintTensor("", tensor, format, debugContext) {}
  PrintTensor(StringRef title, const Tensor &tensor, const DebugContext &debugContext = {})
      : PrintTensor(title, tensor, PrintTensorFmt(), debugContext) {}
  PrintTensor(StringRef title, const Tensor &tensor, const PrintTensorFmt &format,
              const DebugContext &debugContext = {})
      : Program(ipupy_program_print(title.raw(), tensor.raw(), format.raw(), debugContext.raw())) {}
};

/// Prints a tensor, and ends the run with an error.
struct ErrorProgram : Program {
  ErrorProgram(StringRef message, const Tensor &debugTensor, const DebugContext &debugContext = {})
      : Program(Sequence({PrintTensor(message, debugTensor, debugContext), Abort(message, debugContext)})) {}
};

} // namespace program
} // namespace poplar
