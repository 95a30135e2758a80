/* The C ABI under the C++ headers. It is not for programs to call. `make abi` generates this file. */

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Which of Poplar's exception classes a failure is thrown as.
enum IpupyErrorClass
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyErrorClass_General,
  IpupyErrorClass_Application,
  // The exception that a callback threw, which the headers have kept.
  IpupyErrorClass_Callback,
  IpupyErrorClass_Compilation,
  IpupyErrorClass_Connection,
  IpupyErrorClass_ControlProgram,
  IpupyErrorClass_FileLoad,
  IpupyErrorClass_Index,
  IpupyErrorClass_InvalidModel,
  IpupyErrorClass_InvalidOption,
  IpupyErrorClass_Library,
  IpupyErrorClass_ObjectCreation,
  IpupyErrorClass_Runtime,
  IpupyErrorClass_StreamConnection,
  IpupyErrorClass_TensorCreation,
  IpupyErrorClass_TileMapping,
  IpupyErrorClass_TileMemory,
  IpupyErrorClass_Type,
  IpupyErrorClass_UnknownField,
  IpupyErrorClass_UnknownVertex,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyErrorClass IpupyErrorClass;
#else
typedef uint8_t IpupyErrorClass;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A method of `poplar::Device` that takes no arguments.
enum IpupyDeviceMethod
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyDeviceMethod_Id,
  IpupyDeviceMethod_Attach,
  IpupyDeviceMethod_Detach,
  IpupyDeviceMethod_Reset,
  IpupyDeviceMethod_IsAttached,
  IpupyDeviceMethod_HasGateway,
  IpupyDeviceMethod_SupportsRemoteBuffers,
  IpupyDeviceMethod_DriverVersion,
  IpupyDeviceMethod_DriverIds,
  IpupyDeviceMethod_NumaTopology,
  IpupyDeviceMethod_NumaNodesUsed,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyDeviceMethod IpupyDeviceMethod;
#else
typedef uint8_t IpupyDeviceMethod;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A question about a tensor.
enum IpupyTensorQuery
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyTensorQuery_IsContiguous,
  IpupyTensorQuery_IsParallelWriteable,
  IpupyTensorQuery_ContainsAliases,
  IpupyTensorQuery_ContainsConstant,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyTensorQuery IpupyTensorQuery;
#else
typedef uint8_t IpupyTensorQuery;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The collectives that take one tensor and give one.
enum IpupyCollectiveKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyCollectiveKind_AllReduce,
  IpupyCollectiveKind_ReduceScatter,
  IpupyCollectiveKind_AllGather,
  IpupyCollectiveKind_AllToAll,
  IpupyCollectiveKind_Broadcast,
  IpupyCollectiveKind_AllReduceWithinReplica,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyCollectiveKind IpupyCollectiveKind;
#else
typedef uint8_t IpupyCollectiveKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// One of the tensors of a convolution.
enum IpupyConvPart
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyConvPart_Input,
  IpupyConvPart_Weights,
  IpupyConvPart_Output,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyConvPart IpupyConvPart;
#else
typedef uint8_t IpupyConvPart;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a term of an expression is.
enum IpupyTermKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // The tensor at `index`, counted from 1.
  IpupyTermKind_Placeholder,
  // A `Const`, which is cast to the type of the other operands.
  IpupyTermKind_Constant,
  // A number that is given in place of a tensor. The type of the other operands has to hold it.
  IpupyTermKind_Number,
  // A cast of the operand before it to the type `cast_to`.
  IpupyTermKind_Cast,
  // The operator `name`, applied to the operands before it.
  IpupyTermKind_Operator,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyTermKind IpupyTermKind;
#else
typedef uint8_t IpupyTermKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a scaled addition combines its two products.
enum IpupyScaledForm
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  // `scale_a * a + scale_b * b`.
  IpupyScaledForm_Add,
  // `scale_a * a - scale_b * b`.
  IpupyScaledForm_Subtract,
  // `(1 - scale_a) * a + scale_b * b`.
  IpupyScaledForm_Blend,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyScaledForm IpupyScaledForm;
#else
typedef uint8_t IpupyScaledForm;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What goes around the tensor. The first three are a value, and say where the constants for a number are mapped.
enum IpupyPadKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyPadKind_Unmapped,
  IpupyPadKind_OnFirstTile,
  IpupyPadKind_WithNearest,
  IpupyPadKind_Edge,
  IpupyPadKind_Reflect,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyPadKind IpupyPadKind;
#else
typedef uint8_t IpupyPadKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// The distributions, each with its parameters in the order of its function in `poprand`.
enum IpupyDistributionKind
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint8_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
  IpupyDistributionKind_Uniform,
  IpupyDistributionKind_LogUniform,
  IpupyDistributionKind_Normal,
  IpupyDistributionKind_TruncatedNormal,
  IpupyDistributionKind_Bernoulli,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum IpupyDistributionKind IpupyDistributionKind;
#else
typedef uint8_t IpupyDistributionKind;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A tensor, a graph, a string or anything else that the library has made.
typedef struct IpupyObject IpupyObject;

// One reference to an object, or null. Whoever receives it has to release it.
typedef const struct IpupyObject *IpupyOwned;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_c_char {
  const char *data;
  size_t len;
} IpupySlice_c_char;

// Text with no terminating zero.
typedef struct IpupySlice_c_char IpupyText;

// An object that the caller keeps alive for the call. It is null for a default-constructed C++ value.
typedef const struct IpupyObject *IpupyHandle;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_usize {
  const size_t *data;
  size_t len;
} IpupySlice_usize;

// Shapes, indices and the like.
typedef struct IpupySlice_usize IpupySizes;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_Owned {
  const IpupyOwned *data;
  size_t len;
} IpupySlice_Owned;

// An element type. `types.hpp` lists the codes.
typedef uint8_t IpupyTypeCode;

// An array of `count` values in the host's memory, which the caller keeps alive for the call.
typedef struct IpupyHostValues {
  IpupyTypeCode type_code;
  const void *data;
  size_t count;
} IpupyHostValues;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_Text {
  const IpupyText *data;
  size_t len;
} IpupySlice_Text;

// A list of texts. For options, keys and values alternate.
typedef struct IpupySlice_Text IpupyTexts;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_f64 {
  const double *data;
  size_t len;
} IpupySlice_f64;

// A `poplar::GlobalExchangeConstraint`. In `flows`, senders and receivers alternate.
typedef struct IpupyConstraint {
  double bandwidth;
  IpupySizes flows;
} IpupyConstraint;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_Constraint {
  const struct IpupyConstraint *data;
  size_t len;
} IpupySlice_Constraint;

// The public members of a `poplar::IPUModel`.
typedef struct IpupyModelMembers {
  IpupyText version;
  // Of the attributes that are numbers or flags.
  IpupyTexts names;
  struct IpupySlice_f64 values;
  bool has_sync_delays;
  struct IpupySlice_Constraint constraints;
} IpupyModelMembers;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_Handle {
  const IpupyHandle *data;
  size_t len;
} IpupySlice_Handle;

// Objects that the caller keeps.
typedef struct IpupySlice_Handle IpupyHandles;

// A C++ function object, which the library owns from the moment that it is passed.
//
// `call` gets pointers whose meaning depends on the use. It returns false if the function threw, and may be called
// from any thread, but not from two at once.
typedef struct IpupyCallback {
  void *context;
  bool (*call)(void *context, void *const *arguments);
  void (*destroy)(void *context);
} IpupyCallback;

// The simulated length of all runs so far.
typedef struct IpupyElapsed {
  uint64_t cycles;
  double seconds;
} IpupyElapsed;

// The user's memory, which they keep alive for as long as it is in use. If `end` is null, its size is not known,
// and it is taken to have room for one transfer.
typedef struct IpupyBuffer {
  uint8_t *begin;
  uint8_t *end;
} IpupyBuffer;

// One replica, or all if it is negative.
typedef int64_t IpupyReplica;

// What a `DebugContext` says about a call: its name, and where in the user's source it was made.
typedef struct IpupyOrigin {
  IpupyText name;
  IpupyText file;
  uint32_t line;
} IpupyOrigin;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_i32 {
  const int32_t *data;
  size_t len;
} IpupySlice_i32;

// A `poplar::PrintTensorFmt`.
typedef struct IpupyPrintLayout {
  uint32_t summarise_threshold;
  uint32_t edge_items;
  uint32_t max_line_width;
  uint32_t digits;
  // Its place in `PrintTensorFmt::FloatFormat`.
  uint32_t float_format;
  uint8_t separator;
  uint8_t open_bracket;
  uint8_t close_bracket;
} IpupyPrintLayout;

// What a stream is like. Its handle lasts as long as the stream.
typedef struct IpupyStreamFacts {
  IpupyText handle;
  IpupyTypeCode element_type;
  size_t num_elements;
  size_t replication_factor;
  bool is_broadcast;
  // Its place in `poplar::DataStreamType`.
  uint8_t stream_type;
  // These three are for the streams of a remote buffer.
  size_t repeats;
  bool is_rearranged_on_host;
  bool is_optimised_for_memory;
} IpupyStreamFacts;

// An input or an output of a host function.
typedef struct IpupyArgumentFormat {
  IpupyTypeCode element_type;
  size_t num_elements;
} IpupyArgumentFormat;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_ArgumentFormat {
  const struct IpupyArgumentFormat *data;
  size_t len;
} IpupySlice_ArgumentFormat;

// A `poplar::VertexRef`.
typedef struct IpupyVertex {
  uint64_t table;
  size_t index;
} IpupyVertex;

// What a field is given: a list of tensors if `is_list`, or else a tensor if there is one, or else values.
typedef struct IpupyConnection {
  IpupyText field;
  IpupyHandles tensors;
  bool is_list;
  struct IpupyHostValues values;
} IpupyConnection;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_Connection {
  const struct IpupyConnection *data;
  size_t len;
} IpupySlice_Connection;

// The graph and the Sequence that an operation adds to, and the name of its steps.
typedef struct IpupyLibraryCall {
  IpupyHandle graph;
  IpupyOwned *program;
  struct IpupyOrigin origin;
} IpupyLibraryCall;

// What a collective is told besides its tensors.
typedef struct IpupyCollective {
  // The places in `gcl::CollectiveOperator` and `gcl::CommGroupType`.
  uint32_t operation;
  uint32_t group_type;
  uint32_t group_size;
  uint32_t group_stride;
  IpupyTexts flags;
} IpupyCollective;

// One axis of the input or of the kernel. It is truncated, dilated, padded and flipped, in that order.
typedef struct IpupyOperandAxis {
  size_t len;
  size_t truncation[2];
  size_t dilation;
  size_t padding[2];
  bool is_flipped;
} IpupyOperandAxis;

// One axis of the output. It is truncated, strided and padded, in that order.
typedef struct IpupyOutputAxis {
  size_t truncation[2];
  size_t stride;
  size_t padding[2];
} IpupyOutputAxis;

// One axis of the field of a convolution.
typedef struct IpupyConvAxis {
  struct IpupyOperandAxis input;
  struct IpupyOperandAxis kernel;
  struct IpupyOutputAxis output;
} IpupyConvAxis;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_ConvAxis {
  const struct IpupyConvAxis *data;
  size_t len;
} IpupySlice_ConvAxis;

// `poplin::ConvParams`, and the options of a call. The channels are those of one group.
typedef struct IpupyConvLayer {
  IpupyTypeCode in_type;
  IpupyTypeCode out_type;
  size_t batch;
  size_t groups;
  size_t in_channels;
  size_t out_channels;
  struct IpupySlice_ConvAxis axes;
  IpupyTexts flags;
} IpupyConvLayer;

// The lengths along one axis at each stage of a convolution.
typedef struct IpupyConvLengths {
  size_t truncated_input;
  size_t transformed_input;
  size_t truncated_kernel;
  size_t transformed_kernel;
  size_t untransformed_output;
  size_t output;
} IpupyConvLengths;

// One number of the host's. A float is in `real`. Anything else is in `integer`, with its sign extended.
typedef struct IpupyHostNumber {
  // The type that it has on the device if it meets no other.
  IpupyTypeCode type_code;
  uint64_t integer;
  double real;
} IpupyHostNumber;

// One term of an expression, which is a list of them in postfix order.
typedef struct IpupyTerm {
  IpupyTermKind kind;
  IpupyTypeCode cast_to;
  uint32_t index;
  IpupyText name;
  struct IpupyHostNumber number;
} IpupyTerm;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_Term {
  const struct IpupyTerm *data;
  size_t len;
} IpupySlice_Term;

// A tensor of one element, or else a number. It is absent if it has neither a tensor nor a type of number.
typedef struct IpupyScalarOperand {
  IpupyHandle tensor;
  struct IpupyHostNumber number;
} IpupyScalarOperand;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_u8 {
  const uint8_t *data;
  size_t len;
} IpupySlice_u8;

// `poplar::FloatingPointBehaviour`.
typedef struct IpupyFloatingPointControl {
  bool invalid;
  bool divide_by_zero;
  bool overflow;
  bool stochastic_rounding;
  bool nan_on_overflow;
} IpupyFloatingPointControl;

// The options of a linear mapping.
typedef struct IpupyLinearOptions {
  // Without this, the next two follow from the element type.
  bool has_sizes;
  size_t min_elements_per_tile;
  size_t grain_size;
  size_t offset;
  bool ascending;
} IpupyLinearOptions;

// The limits on a split of regions.
typedef struct IpupySplitLimits {
  size_t grain_size;
  size_t max_parts;
  size_t min_elements_per_part;
  size_t max_elements_per_part;
  size_t max_elements_per_piece;
} IpupySplitLimits;

// What all the calls for a product are told about it.
typedef struct IpupyProductOptions {
  IpupyTypeCode out_type;
  IpupyTexts flags;
} IpupyProductOptions;

// The tensors of `popnn::calcLoss`. The scales may be null.
typedef struct IpupyLossTensors {
  IpupyHandle outputs;
  IpupyHandle labels;
  IpupyHandle loss;
  IpupyHandle deltas;
  IpupyHandle deltas_scale;
  IpupyHandle outputs_scale;
} IpupyLossTensors;

// Whether statistics are those of a channel of the whole batch, or of a group of channels of one example.
typedef struct IpupyNormGrouping {
  bool is_batch;
  IpupyTexts flags;
} IpupyNormGrouping;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_isize {
  const ptrdiff_t *data;
  size_t len;
} IpupySlice_isize;

// Elements that whoever passes them keeps alive and unchanged. `data` may be null if there are none.
typedef struct IpupySlice_u32 {
  const uint32_t *data;
  size_t len;
} IpupySlice_u32;

// `PoolParams`, and the options of a call. Negative padding truncates the input.
typedef struct IpupyPoolLayer {
  uint32_t kind;
  IpupyTypeCode element_type;
  size_t batch;
  size_t channels;
  IpupySizes field;
  IpupySizes window;
  struct IpupySlice_u32 stride;
  struct IpupySlice_i32 before;
  struct IpupySlice_i32 after;
  IpupyTexts flags;
} IpupyPoolLayer;

// A tensor of two words, or null for the tiles' own generators, and a number that varies it.
typedef struct IpupyRandomSeed {
  IpupyHandle words;
  uint32_t modifier;
} IpupyRandomSeed;

// `popops::ReduceParams`.
typedef struct IpupyReduceParams {
  uint32_t operation;
  bool update;
  struct IpupyScalarOperand scale;
} IpupyReduceParams;

// Where slices lie, and how large they are.
typedef struct IpupySliceWindows {
  IpupyHandle offsets;
  IpupySizes dims;
  IpupySizes sizes;
  bool is_grouped;
  IpupyTexts flags;
} IpupySliceWindows;

// `popops::TopKParams`.
typedef struct IpupyTopKParams {
  uint32_t k;
  bool largest;
  uint32_t order;
} IpupyTopKParams;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Takes the failure of this thread's latest call, and stores its class. The result is null if there was none.
IpupyOwned ipupy_take_failure(IpupyErrorClass *class_of_failure);

// Adds a reference to the object that `held` points to.
void ipupy_retain(const IpupyOwned *held);

// Gives a reference up. Destructors call this, so it reports no failure.
void ipupy_release(IpupyOwned object);

// The characters of an object that is a string, or the message of one that is a failure.
IpupyText ipupy_text(IpupyHandle object);

// The numbers of an object that is a list of them.
IpupySizes ipupy_sizes(IpupyHandle object);

// The members of an object that is a list of objects.
struct IpupySlice_Owned ipupy_objects(IpupyHandle object);

// The keys and values of a JSON object, as a list of strings in which they alternate.
IpupyOwned ipupy_options_parse(IpupyText json);

// Casts values to the type `to`, and stores them at `destination`, which has room for all.
void ipupy_values_cast(struct IpupyHostValues values, IpupyTypeCode to, void *destination);

// The name of a type in a codelet, such as `unsigned int`.
IpupyText ipupy_type_name(IpupyTypeCode code);

// The bytes of one element.
size_t ipupy_type_size(IpupyTypeCode code);

// A device of an `IPUModel`. With the largest `id`, it has none of its own.
IpupyOwned ipupy_device_of_model(const struct IpupyModelMembers *model, bool accurate_half, uint32_t id);

// A CPU device.
IpupyOwned ipupy_device_of_cpu(size_t num_ipus);

// A device that has just this target.
IpupyOwned ipupy_device_of_target(IpupyHandle target);

// Moves a device into one with fewer tiles.
IpupyOwned ipupy_device_virtual(IpupyHandle device, size_t tiles_per_ipu);

// The device's target.
IpupyOwned ipupy_device_target(IpupyHandle device);

// Calls a method, and gives its results as a list of numbers. -1 wraps round.
IpupyOwned ipupy_device_call(IpupyHandle device, IpupyDeviceMethod method);

// The device's attributes, as a list of strings in which names and values alternate.
IpupyOwned ipupy_device_attributes(IpupyHandle device);

// One attribute, by its place in `IPUAttributes::AttributeId`.
IpupyOwned ipupy_device_attribute(IpupyHandle device, size_t attribute);

// The machine that `IPUPY_MACHINE` describes.
IpupyOwned ipupy_manager_new(void);

// A list of the devices of one type and size. With 0 for `num_ipus`, they are of all sizes.
IpupyOwned ipupy_manager_devices(IpupyHandle manager, size_t target_type, size_t num_ipus);

// The device with this id.
IpupyOwned ipupy_manager_device(IpupyHandle manager, uint32_t id);

// The ids of the single chips of a device that has several.
IpupyOwned ipupy_manager_children(IpupyHandle manager, uint32_t id);

// Checks and compiles programs.
IpupyOwned ipupy_engine_compile(IpupyHandle graph, IpupyHandles programs, IpupyTexts flags);

// Checks the options of an Engine that is made from an Executable, and applies those that concern runs.
void ipupy_engine_configure(IpupyHandle engine, IpupyTexts flags);

// Has `print` called with a pointer to the Text of each printed tensor.
void ipupy_engine_print_to(IpupyHandle engine, struct IpupyCallback print);

// Allocates the variables on a device.
void ipupy_engine_load(IpupyHandle engine, IpupyHandle device);

// Runs a program to its end.
void ipupy_engine_run(IpupyHandle engine, size_t program);

// Chooses whether later runs are added to the profile.
void ipupy_engine_set_profiling(IpupyHandle engine, bool is_on);

// Forgets the runs in the profile.
void ipupy_engine_reset_profile(IpupyHandle engine);

// The simulated length of all runs so far.
struct IpupyElapsed ipupy_engine_elapsed(IpupyHandle engine);

// The summary of the profile, as a string. Before any run, it has only the memory.
IpupyOwned ipupy_engine_summary(IpupyHandle engine, bool with_runs);

// The saved form of the profile or, without `with_runs` or before any run, of the memory report.
IpupyOwned ipupy_engine_profile(IpupyHandle engine, bool with_runs);

// The member of a JSON object that has this key or, of an array, the one at this index.
IpupyOwned ipupy_json_member(IpupyHandle json, IpupyText key, size_t index);

// The number of members of a JSON object or array.
size_t ipupy_json_len(IpupyHandle json);

// A JSON value as a string. With `is_unquoted`, a JSON string gives only its contents.
IpupyOwned ipupy_json_text(IpupyHandle json, bool is_pretty, bool is_unquoted);

// Writes the tensor of a host write, for one replica after another.
void ipupy_engine_write(IpupyHandle engine, IpupyText handle, struct IpupyBuffer data);

// Reads the tensor of a host read, for one replica after another.
void ipupy_engine_read(IpupyHandle engine, IpupyText handle, struct IpupyBuffer data);

// Gives the quarters of a host write this metadata, in every replica.
void ipupy_engine_write_metadata(IpupyHandle engine, IpupyText handle, uint8_t byte);

// The metadata of the quarters of a host read. The replicas have to agree on it.
uint8_t ipupy_engine_read_metadata(IpupyHandle engine, IpupyText handle);

// Writes or reads one row of a remote buffer.
void ipupy_engine_copy_remote(IpupyHandle engine,
                              IpupyText handle,
                              struct IpupyBuffer data,
                              size_t row,
                              size_t replica,
                              bool is_write);

// Connects a FIFO to a ring of transfers in the user's memory.
void ipupy_engine_connect_buffer(IpupyHandle engine,
                                 IpupyText handle,
                                 IpupyReplica replica,
                                 struct IpupyBuffer ring);

// Has `callback` called for each transfer, with a pointer to its data and one to a bool that is true for an input.
void ipupy_engine_connect_callback(IpupyHandle engine,
                                   IpupyText handle,
                                   IpupyReplica replica,
                                   struct IpupyCallback callback);

// Has `callback` carry out a host function.
//
// Its first pointer is to the number of inputs and that of outputs, as two `size_t`s. The inputs follow, and then the
// outputs.
void ipupy_engine_connect_function(IpupyHandle engine,
                                   IpupyText handle,
                                   IpupyReplica replica,
                                   struct IpupyCallback callback);

// An empty graph.
IpupyOwned ipupy_graph_new(IpupyHandle target, size_t replication_factor);

// A view of some of a graph's tiles.
IpupyOwned ipupy_graph_virtual(IpupyHandle graph, size_t begin, size_t end);

// The graph that a virtual graph is a part of.
IpupyOwned ipupy_graph_top_level(IpupyHandle graph);

// The target of one replica.
IpupyOwned ipupy_graph_target(IpupyHandle graph);

// The number of replicas.
size_t ipupy_graph_replication_factor(IpupyHandle graph);

// Loads codelets from sources and `.gp` files, with the flags of `popc`.
void ipupy_graph_add_codelets(IpupyHandle graph, IpupyTexts paths, IpupyText flags);

// Loads codelets from the text of a source.
void ipupy_graph_add_codelet_source(IpupyHandle graph, IpupyText source, IpupyText flags);

// Whether a vertex of this name can be added.
bool ipupy_graph_has_codelet(IpupyHandle graph, IpupyText name);

// The graph as a string of JSON.
IpupyOwned ipupy_graph_json(IpupyHandle graph);

// The graph as a string for Graphviz.
IpupyOwned ipupy_graph_dot(IpupyHandle graph);

// Appends a program.
void ipupy_sequence_add(IpupyOwned *sequence, IpupyHandle added);

// Whether a program has no steps.
bool ipupy_program_is_empty(IpupyHandle program);

// Runs a compute set.
IpupyOwned ipupy_program_execute(IpupyHandle compute_set, struct IpupyOrigin origin);

// Copies one tensor to another.
IpupyOwned ipupy_program_copy(IpupyHandle source, IpupyHandle destination, struct IpupyOrigin origin);

// Copies between a tensor and a stream. For a remote buffer's, `rows` may choose the rows.
IpupyOwned ipupy_program_copy_stream(IpupyHandle stream,
                                     IpupyHandle tensor,
                                     bool is_to_tensor,
                                     IpupyHandle rows,
                                     struct IpupyOrigin origin);

// Copies between replicas. In `pairs`, senders and receivers alternate.
IpupyOwned ipupy_program_copy_across(IpupyHandle source,
                                     IpupyHandle destination,
                                     IpupySizes pairs,
                                     struct IpupyOrigin origin);

// Runs `body` `count` times.
IpupyOwned ipupy_program_repeat(uint64_t count, IpupyHandle body, struct IpupyOrigin origin);

// Runs `condition`, stops unless the predicate's truth is `sense`, runs `body`, and repeats.
IpupyOwned ipupy_program_while(IpupyHandle condition,
                               IpupyHandle predicate,
                               bool sense,
                               IpupyHandle body,
                               struct IpupyOrigin origin);

// Runs one body if the predicate is not zero, and the other if it is.
IpupyOwned ipupy_program_if(IpupyHandle predicate,
                            IpupyHandle when_true,
                            IpupyHandle when_false,
                            struct IpupyOrigin origin);

// Runs the body whose value `control` has, or else `otherwise`.
IpupyOwned ipupy_program_switch(IpupyHandle control,
                                struct IpupySlice_i32 values,
                                IpupyHandles bodies,
                                IpupyHandle otherwise,
                                struct IpupyOrigin origin);

// Makes a function of a program.
IpupyOwned ipupy_graph_add_function(IpupyHandle graph, IpupyHandle body);

// Runs a function.
IpupyOwned ipupy_program_call(IpupyHandle function, struct IpupyOrigin origin);

// Runs a host function.
IpupyOwned ipupy_program_call_host(IpupyHandle function,
                                   IpupyHandles inputs,
                                   IpupyHandles outputs,
                                   struct IpupyOrigin origin);

// Runs `body`, whose steps the profile lists under the origin's name.
IpupyOwned ipupy_program_block(IpupyHandle body, struct IpupyOrigin origin);

// Makes all tiles wait for each other.
IpupyOwned ipupy_program_sync(struct IpupyOrigin origin);

// Discards the values of a tensor.
IpupyOwned ipupy_program_write_undef(IpupyHandle tensor, struct IpupyOrigin origin);

// Ends the run, unless there is a predicate and it is zero.
IpupyOwned ipupy_program_abort(IpupyHandle predicate, IpupyText message, struct IpupyOrigin origin);

// Prints a tensor.
IpupyOwned ipupy_program_print(IpupyText title,
                               IpupyHandle tensor,
                               struct IpupyPrintLayout layout,
                               struct IpupyOrigin origin);

// Times all that a sequence holds so far, and gives the tensor of the count.
IpupyOwned ipupy_cycle_count(IpupyHandle graph, IpupyOwned *sequence, size_t tile, struct IpupyOrigin origin);

// Adds a FIFO.
IpupyOwned ipupy_graph_add_fifo(IpupyHandle graph,
                                IpupyText handle,
                                IpupyTypeCode element_type,
                                size_t num_elements,
                                bool is_input,
                                bool is_broadcast,
                                IpupyTexts flags);

// Describes a stream.
struct IpupyStreamFacts ipupy_stream_facts(IpupyHandle stream);

// Adds a remote buffer, and gives a list of its streams: the one to the device, and the one from it.
IpupyOwned ipupy_graph_add_remote_buffer(IpupyHandle graph,
                                         IpupyText handle,
                                         IpupyTypeCode element_type,
                                         size_t num_elements,
                                         size_t repeats,
                                         bool rearrange_on_host,
                                         bool optimise_memory);

// Lets the host read or write a tensor between runs.
void ipupy_graph_add_host_access(IpupyHandle graph, IpupyText handle, IpupyHandle tensor, bool is_write);

// Adds a host function.
IpupyOwned ipupy_graph_add_host_function(IpupyHandle graph,
                                         IpupyText handle,
                                         struct IpupySlice_ArgumentFormat inputs,
                                         struct IpupySlice_ArgumentFormat outputs);

// The target of `num_ipus` real chips. With 0 for `tiles_per_ipu`, they have all their tiles.
IpupyOwned ipupy_target_of_system(IpupyText system, size_t num_ipus, size_t tiles_per_ipu);

// The target of a CPU device.
IpupyOwned ipupy_target_of_cpu(size_t num_ipus, bool accurate_half);

// A part of a target.
IpupyOwned ipupy_target_virtual(IpupyHandle target, size_t num_ipus, size_t tiles_per_ipu);

// An attribute of the target's model that is a number or a flag.
double ipupy_target_attribute(IpupyHandle target, IpupyText name);

// The number of tiles on all of the IPUs.
size_t ipupy_target_num_tiles(IpupyHandle target);

// The target's place in `poplar::TargetType`.
size_t ipupy_target_type(IpupyHandle target);

// The name of the architecture.
IpupyText ipupy_target_architecture(IpupyHandle target);

// How many elements of a type one instruction works on.
size_t ipupy_target_vector_width(IpupyHandle target, IpupyTypeCode element_type);

// Where each memory element of a tile begins.
IpupyOwned ipupy_target_memory_element_offsets(IpupyHandle target);

// Whether two targets are the same.
bool ipupy_target_equals(IpupyHandle a, IpupyHandle b);

// Refuses unknown options of a target. The known ones choose among cables and gateways, which are not modelled.
void ipupy_target_check_options(IpupyTexts flags);

// The length of each dimension.
IpupySizes ipupy_tensor_shape(IpupyHandle tensor);

// The length of one dimension.
size_t ipupy_tensor_dim(IpupyHandle tensor, size_t dim);

// The type of the elements.
IpupyTypeCode ipupy_tensor_type(IpupyHandle tensor);

// The name of the first variable that it views.
IpupyText ipupy_tensor_name(IpupyHandle tensor);

// Answers a question about a tensor.
bool ipupy_tensor_query(IpupyHandle tensor, IpupyTensorQuery query);

// Whether two tensors have an element in common.
bool ipupy_tensor_intersects(IpupyHandle a, IpupyHandle b);

// Whether two tensors have the same type, shape and elements.
bool ipupy_tensor_equals(IpupyHandle a, IpupyHandle b);

// Three numbers for each run of consecutive elements, in order: its variable, and its start and end there.
IpupyOwned ipupy_tensor_variable_runs(IpupyHandle tensor);

// `t[i][j]...`, for each of `indices`.
IpupyOwned ipupy_tensor_index(IpupyHandle tensor, IpupySizes indices);

// A range of one dimension.
IpupyOwned ipupy_tensor_slice(IpupyHandle tensor, size_t begin, size_t end, size_t dim);

// A range of each of the leading dimensions.
IpupyOwned ipupy_tensor_slice_box(IpupyHandle tensor, IpupySizes begins, IpupySizes ends);

// Gives dimensions `begin..end` the lengths in `shape`.
IpupyOwned ipupy_tensor_reshape(IpupyHandle tensor, size_t begin, size_t end, IpupySizes shape);

// Reorders the dimensions.
IpupyOwned ipupy_tensor_dim_shuffle(IpupyHandle tensor, IpupySizes order);

// Moves each of `sources` to its place in `destinations`. The other dimensions keep their order.
IpupyOwned ipupy_tensor_move_dims(IpupyHandle tensor, IpupySizes sources, IpupySizes destinations);

// Inserts dimensions of length 1.
IpupyOwned ipupy_tensor_expand(IpupyHandle tensor, IpupySizes dims);

// Removes dimensions of length 1.
IpupyOwned ipupy_tensor_squeeze(IpupyHandle tensor, IpupySizes dims);

// Every `step`-th part of a dimension.
IpupyOwned ipupy_tensor_step_by(IpupyHandle tensor, size_t step, size_t dim);

// A whole dimension, `times` over.
IpupyOwned ipupy_tensor_broadcast(IpupyHandle tensor, size_t times, size_t dim);

// A dimension, backwards.
IpupyOwned ipupy_tensor_reverse(IpupyHandle tensor, size_t dim);

// The same bytes, as another type.
IpupyOwned ipupy_tensor_reinterpret(IpupyHandle tensor, IpupyTypeCode element_type);

// Joins tensors along a dimension.
IpupyOwned ipupy_tensor_concat(IpupyHandles tensors, size_t dim);

// A variable, which may be spread evenly over the tiles. Here and below, `metadata` may be null.
IpupyOwned ipupy_graph_add_variable(IpupyHandle graph,
                                    IpupyTypeCode element_type,
                                    IpupyHandle metadata,
                                    IpupySizes shape,
                                    bool is_mapped_linearly,
                                    struct IpupyOrigin origin);

// A constant, from a value for each element or one for all.
IpupyOwned ipupy_graph_add_constant(IpupyHandle graph,
                                    IpupyTypeCode element_type,
                                    IpupyHandle metadata,
                                    IpupySizes shape,
                                    struct IpupyHostValues values,
                                    struct IpupyOrigin origin);

// A constant that holds each replica's own number.
IpupyOwned ipupy_graph_add_replication_index(IpupyHandle graph);

// A variable with the shape and the tiles of `tensor`.
IpupyOwned ipupy_graph_clone(IpupyHandle graph,
                             IpupyTypeCode element_type,
                             IpupyHandle metadata,
                             IpupyHandle tensor,
                             struct IpupyOrigin origin);

// Gives a tensor the values that it has after a load: one for each element, or one for all.
void ipupy_graph_set_initial_values(IpupyHandle graph, IpupyHandle tensor, struct IpupyHostValues values);

// Puts a tensor on one tile.
void ipupy_graph_set_tile(IpupyHandle graph, IpupyHandle tensor, size_t tile);

// Maps intervals of the flattened tensor. Each is three numbers: its tile, its start and its end.
void ipupy_graph_set_mapping(IpupyHandle graph, IpupyHandle tensor, IpupySizes intervals);

// The intervals of a tensor's mapping, in the form that `ipupy_graph_set_mapping` takes.
IpupyOwned ipupy_graph_mapping(IpupyHandle graph, IpupyHandle tensor, bool must_be_complete);

// An empty compute set.
IpupyOwned ipupy_graph_add_compute_set(IpupyHandle graph, struct IpupyOrigin origin);

// The name of a compute set.
IpupyText ipupy_compute_set_name(IpupyHandle compute_set);

// Adds a vertex of a codelet, with any of its fields.
struct IpupyVertex ipupy_graph_add_vertex(IpupyHandle graph,
                                          IpupyHandle compute_set,
                                          IpupyText codelet,
                                          struct IpupySlice_Connection connections);

// Connects or sets a whole field.
void ipupy_vertex_connect(IpupyHandle graph, struct IpupyVertex vertex, struct IpupyConnection connection);

// Gives a list, or a plain Vector, a length, so that its elements can be set one at a time.
void ipupy_vertex_set_field_size(IpupyHandle graph, struct IpupyVertex vertex, IpupyText field, size_t size);

// Connects or sets one element of a field.
void ipupy_vertex_connect_element(IpupyHandle graph,
                                  struct IpupyVertex vertex,
                                  size_t index,
                                  struct IpupyConnection connection);

// The length of a field, followed by that of each of its elements if it is a list.
IpupyOwned ipupy_vertex_field_sizes(IpupyHandle graph, struct IpupyVertex vertex, IpupyText field);

// Stores the values of a plain field, cast to the type `to`, where the caller has room for the field's length.
void ipupy_vertex_field_values(IpupyHandle graph,
                               struct IpupyVertex vertex,
                               IpupyText field,
                               IpupyTypeCode to,
                               void *destination);

// Puts a vertex on a tile.
void ipupy_vertex_set_tile(IpupyHandle graph, struct IpupyVertex vertex, size_t tile);

// States how long a vertex takes.
void ipupy_vertex_set_estimate(IpupyHandle graph, struct IpupyVertex vertex, uint64_t cycles);

// A list of the table's identity, followed by the index of each vertex of a codelet that has no estimate.
IpupyOwned ipupy_graph_unestimated_vertices(IpupyHandle graph, IpupyText codelet);

// Makes the steps of built-in operations part of a compute set.
void ipupy_add_to_compute_set(IpupyHandle graph, IpupyHandle compute_set, IpupyHandle steps);

// Adds each stage of `steps` to a compute set of its own. Returns the given compute sets, and any that it has added.
IpupyOwned ipupy_add_to_compute_sets(IpupyHandle graph,
                                     IpupyHandles compute_sets,
                                     IpupyHandle steps,
                                     struct IpupyOrigin origin);

// Runs a collective, into `out` or into a new tensor if that is null. Only a broadcast has a `root`.
IpupyOwned ipupy_gcl_collective(struct IpupyLibraryCall call,
                                IpupyCollectiveKind kind,
                                IpupyHandle tensor,
                                IpupyHandle out,
                                size_t root,
                                struct IpupyCollective collective);

// Gives a list of two lists: the chunks' tensors, and the index and the offset of each in turn.
IpupyOwned ipupy_gcl_scatter_chunks(struct IpupyLibraryCall call,
                                    IpupyHandle tensor,
                                    struct IpupyCollective collective);

// Gathers chunks that are given in the same form.
IpupyOwned ipupy_gcl_gather_chunks(struct IpupyLibraryCall call,
                                   IpupyHandles tensors,
                                   IpupySizes places,
                                   IpupyHandle original,
                                   struct IpupyCollective collective);

// Convolves. The weights may lack their dimension of groups if there is only one.
IpupyOwned ipupy_poplin_conv(struct IpupyLibraryCall call,
                             IpupyHandle input,
                             IpupyHandle weights,
                             bool transposes_and_flips,
                             struct IpupyConvLayer layer);

// The gradient at the weights of a convolution.
IpupyOwned ipupy_poplin_conv_weight_gradient(struct IpupyLibraryCall call,
                                             IpupyHandle gradient,
                                             IpupyHandle input,
                                             struct IpupyConvLayer layer);

// A view of weights as the convolution of `getGradientParams` takes them.
IpupyOwned ipupy_poplin_transposed_weights(IpupyHandle weights);

// A variable that is laid out for a convolution.
IpupyOwned ipupy_poplin_conv_tensor(IpupyHandle graph,
                                    IpupyConvPart part,
                                    struct IpupyConvLayer layer,
                                    struct IpupyOrigin origin);

// Refuses options that a convolution would refuse.
void ipupy_poplin_conv_check_options(IpupyTexts flags);

// The lengths along one axis. It refuses an axis that makes no sense.
struct IpupyConvLengths ipupy_poplin_conv_lengths(struct IpupyConvAxis axis);

// One axis of `getGradientParams`.
struct IpupyConvAxis ipupy_poplin_input_gradient_axis(struct IpupyConvAxis axis);

// One axis of `getWeightUpdateParams`.
struct IpupyConvAxis ipupy_poplin_weight_gradient_axis(struct IpupyConvAxis axis);

// Computes an expression into `out`, or into a new tensor if that is null. Returns the result.
IpupyOwned ipupy_popops_map(struct IpupyLibraryCall call,
                            struct IpupySlice_Term terms,
                            IpupyHandles tensors,
                            IpupyHandle out,
                            IpupyTexts options);

// Updates `a` with a multiple of `b`. `scale_a` may be absent.
void ipupy_popops_scaled_add(struct IpupyLibraryCall call,
                             IpupyHandle a,
                             struct IpupyScalarOperand scale_a,
                             IpupyHandle b,
                             struct IpupyScalarOperand scale_b,
                             IpupyScaledForm form,
                             IpupyTexts options);

// Numbers the elements of a tensor in row-major order.
void ipupy_popops_iota(struct IpupyLibraryCall call, IpupyHandle tensor, int64_t start);

// Adds a last dimension of classes, which is 1 at each index and 0 elsewhere. `out` may be null.
IpupyOwned ipupy_popops_one_hot(struct IpupyLibraryCall call,
                                IpupyHandle indices,
                                size_t num_classes,
                                IpupyTypeCode element_type,
                                IpupyHandle out);

// The metadata of a tensor of quarters. It is null for any other tensor.
IpupyOwned ipupy_tensor_metadata(IpupyHandle tensor);

// The byte that stands for a format and a scale.
uint8_t ipupy_metadata_byte(bool is_f143, int64_t scale);

// Whether a byte of metadata has the format F143.
bool ipupy_metadata_is_f143(uint8_t byte);

// The scale in a byte of metadata.
int8_t ipupy_metadata_scale(uint8_t byte);

// Rounds values to quarters, and stores them at `destination`, which has room for all.
void ipupy_quarters_encode(struct IpupyHostValues values,
                           uint8_t metadata,
                           bool nan_on_overflow,
                           void *destination);

// Stores the numbers that quarters stand for at `destination`, which has room for all in the type `to`.
void ipupy_quarters_decode(struct IpupySlice_u8 bits, uint8_t metadata, IpupyTypeCode to, void *destination);

// Adds a step that changes every setting of the floating-point control.
void ipupy_set_floating_point_behaviour(struct IpupyLibraryCall call,
                                        struct IpupyFloatingPointControl control);

// Adds a step that changes only the rounding.
void ipupy_set_stochastic_rounding(struct IpupyLibraryCall call, bool is_on);

// Spreads the flattened tensor evenly over the graph's tiles.
void ipupy_poputil_map_linearly(IpupyHandle graph, IpupyHandle tensor, struct IpupyLinearOptions options);

// A linear mapping of `len` elements, as three numbers for each tile that has any: the tile, and their bounds.
IpupyOwned ipupy_poputil_linear_mapping(IpupyHandle target,
                                        IpupyTypeCode element_type,
                                        size_t len,
                                        struct IpupyLinearOptions options);

// Cuts regions of these lengths into pieces. Each is four numbers: its part, its region, and its bounds within that.
IpupyOwned ipupy_poputil_split_regions(IpupySizes lengths,
                                       struct IpupySplitLimits limits);

// A view of a tensor in a shape to which it broadcasts.
IpupyOwned ipupy_poputil_broadcast_to(IpupyHandle tensor, IpupySizes shape);

// Multiplies two matrices, or two groups of them, into `out` or into a new tensor if that is null.
IpupyOwned ipupy_poplin_matmul(struct IpupyLibraryCall call,
                               IpupyHandle a,
                               IpupyHandle b,
                               IpupyHandle out,
                               struct IpupyProductOptions options);

// Adds a multiple of a product to `sum`.
void ipupy_poplin_matmul_acc(struct IpupyLibraryCall call,
                             IpupyHandle sum,
                             struct IpupyScalarOperand scale,
                             IpupyHandle a,
                             IpupyHandle b,
                             struct IpupyProductOptions options);

// A variable that is laid out to be the left operand, the right operand or the output, for `part` 0, 1 or 2.
IpupyOwned ipupy_poplin_matmul_tensor(IpupyHandle graph,
                                      uint32_t part,
                                      IpupyTypeCode in_type,
                                      IpupySizes a,
                                      IpupySizes b,
                                      struct IpupyProductOptions options,
                                      struct IpupyOrigin origin);

// The plan of a product, as a string.
IpupyOwned ipupy_poplin_matmul_plan(IpupyHandle graph,
                                    IpupyTypeCode in_type,
                                    IpupySizes a,
                                    IpupySizes b,
                                    struct IpupyProductOptions options);

// Refuses options that a product would refuse.
void ipupy_poplin_matmul_check_options(struct IpupyProductOptions options);

// Applies an activation, into `out` or into a new tensor if that is null.
IpupyOwned ipupy_popnn_activation(struct IpupyLibraryCall call,
                                  uint32_t kind,
                                  IpupyHandle tensor,
                                  IpupyHandle out);

// What an activation's usual result is multiplied by.
double ipupy_popnn_activation_scale(uint32_t kind);

// The gradient at an activation's input.
IpupyOwned ipupy_popnn_activation_grad(struct IpupyLibraryCall call,
                                       uint32_t kind,
                                       IpupyHandle activations,
                                       IpupyHandle gradient);

// The logarithm of the softmax of each row, into `out` or into a new tensor if that is null.
IpupyOwned ipupy_popnn_log_softmax(struct IpupyLibraryCall call, IpupyHandle tensor, IpupyHandle out);

// The loss of each row, and its gradient.
void ipupy_popnn_loss(struct IpupyLibraryCall call, struct IpupyLossTensors tensors, uint32_t kind);

// Adds the number of rows whose greatest element is at their label to `count`.
void ipupy_popnn_count_correct(struct IpupyLibraryCall call,
                               IpupyHandle outputs,
                               IpupyHandle labels,
                               IpupyHandle count);

// A list of the means and of the inverses of the standard deviations. A batch normalisation ignores `groups`.
IpupyOwned ipupy_norm_statistics(struct IpupyLibraryCall call,
                                 IpupyHandle activations,
                                 struct IpupyNormGrouping grouping,
                                 size_t groups,
                                 double eps,
                                 bool is_unbiased);

// `(activations - mean) * inverse_deviation`.
IpupyOwned ipupy_norm_whiten(struct IpupyLibraryCall call,
                             IpupyHandle activations,
                             IpupyHandle mean,
                             IpupyHandle inverse_deviation,
                             struct IpupyNormGrouping grouping);

// Multiplies each channel by its `gamma` and adds its `beta`, into `out`. Any of those three may be null.
IpupyOwned ipupy_scale_channels(struct IpupyLibraryCall call,
                                IpupyHandle activations,
                                IpupyHandle gamma,
                                IpupyHandle beta,
                                IpupyHandle out);

// A list of the gradients at `gamma` and at `beta`.
IpupyOwned ipupy_norm_parameter_gradients(struct IpupyLibraryCall call,
                                          IpupyHandle whitened,
                                          IpupyHandle gradient);

// The gradient at the activations, from that at the whitened ones.
IpupyOwned ipupy_norm_input_gradient(struct IpupyLibraryCall call,
                                     IpupyHandle whitened,
                                     IpupyHandle gradient,
                                     IpupyHandle inverse_deviation,
                                     struct IpupyNormGrouping grouping);

// Refuses options that a normalisation would refuse.
void ipupy_norm_check_options(struct IpupyNormGrouping grouping);

// A view with padding before and after each dimension. Only a value that is a number needs the graph.
IpupyOwned ipupy_popops_pad(IpupyHandle graph,
                            IpupyHandle tensor,
                            struct IpupySlice_isize before,
                            struct IpupySlice_isize after,
                            IpupyPadKind kind,
                            struct IpupyScalarOperand value);

// The lengths of the field of a pooling's result.
IpupyOwned ipupy_popnn_pool_field(struct IpupyPoolLayer layer);

// Pools.
IpupyOwned ipupy_popnn_pool(struct IpupyLibraryCall call, IpupyHandle input, struct IpupyPoolLayer layer);

// The gradient at the input, which may be null except for a maximum. Ties share their gradient if `pooled` is given.
IpupyOwned ipupy_popnn_pool_gradient(struct IpupyLibraryCall call,
                                     IpupyHandle input,
                                     IpupyHandle pooled,
                                     IpupyHandle gradient,
                                     struct IpupyPoolLayer layer);

// Random numbers with the shape and the tiles of `like`.
IpupyOwned ipupy_poprand_draw(struct IpupyLibraryCall call,
                              struct IpupyRandomSeed seed,
                              IpupyHandle like,
                              IpupyTypeCode out_type,
                              IpupyDistributionKind kind,
                              double first,
                              double second,
                              double third);

// Zeroes elements at random, and scales the rest. The mask has the shape of `mask_like`, and broadcasts.
IpupyOwned ipupy_poprand_dropout(struct IpupyLibraryCall call,
                                 struct IpupyRandomSeed seed,
                                 IpupyHandle tensor,
                                 IpupyHandle mask_like,
                                 double keep_probability,
                                 double scale);

// Seeds the tiles' own generators.
void ipupy_poprand_set_seed(struct IpupyLibraryCall call, IpupyHandle words, uint32_t modifier);

// Reduces into `out`, which it maps if need be, or into a new tensor of `out_type` if that is null.
IpupyOwned ipupy_popops_reduce(struct IpupyLibraryCall call,
                               IpupyHandle tensor,
                               IpupySizes dims,
                               struct IpupyReduceParams params,
                               IpupyTypeCode out_type,
                               IpupyHandle out,
                               IpupyTexts options);

// One slice, into `out` or into a new tensor if that is null.
IpupyOwned ipupy_popops_dynamic_slice(struct IpupyLibraryCall call,
                                      IpupyHandle tensor,
                                      struct IpupySliceWindows window,
                                      IpupyHandle out);

// Overwrites one slice.
void ipupy_popops_dynamic_update(struct IpupyLibraryCall call,
                                 IpupyHandle tensor,
                                 IpupyHandle update,
                                 struct IpupySliceWindows window);

// Many slices.
IpupyOwned ipupy_popops_multi_slice(struct IpupyLibraryCall call,
                                    IpupyHandle tensor,
                                    struct IpupySliceWindows windows);

// Replaces, adds to, multiplies or raises many slices, for `how` 0 to 3. `scale` may be null.
void ipupy_popops_multi_update(struct IpupyLibraryCall call,
                               IpupyHandle tensor,
                               IpupyHandle updates,
                               IpupyHandle scale,
                               struct IpupySliceWindows windows,
                               uint32_t how);

// A variable that is laid out to be sliced along `dims`. `lookups` is the number of indices in its plan, or 0.
IpupyOwned ipupy_popops_sliceable(IpupyHandle graph,
                                  IpupyTypeCode element_type,
                                  IpupySizes shape,
                                  IpupySizes dims,
                                  size_t lookups,
                                  struct IpupyOrigin origin);

// Sorts keys, and any values with them, into ascending order: where they lie, or into new tensors.
IpupyOwned ipupy_popops_sort(struct IpupyLibraryCall call,
                             IpupyHandle keys,
                             IpupyHandle values,
                             uint32_t dim,
                             bool is_in_place);

// The `k` extreme keys of each row. With `has_second`, also their values or, if those are null, their indices.
IpupyOwned ipupy_popops_top_k(struct IpupyLibraryCall call,
                              IpupyHandle keys,
                              IpupyHandle values,
                              bool has_second,
                              struct IpupyTopKParams params);

// The greatest or the least element of each row, and its index.
IpupyOwned ipupy_popnn_extremes(struct IpupyLibraryCall call, IpupyHandle tensor, bool is_max);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus
