// Vertex fields. Whatever layout is declared, each is {pointer, count}, filled in by the loader.
#pragma once

#include "prelude.hpp"
#include "quarter.hpp"

namespace poplar {

enum class VectorLayout { SPAN, SHORT_SPAN, ONE_PTR, SCALED_PTR32, SCALED_PTR64, SCALED_PTR128, COMPACT_PTR };
enum class VectorListLayout { DELTAN, DELTANELEMENTS, COMPACT_DELTAN, ONE_PTR };

template <class T, VectorLayout L = VectorLayout::SPAN, unsigned Align = 1, bool Interleaved = false>
class Vector;
template <class T, VectorListLayout L = VectorListLayout::COMPACT_DELTAN, unsigned Align = 1,
          bool Interleaved = false>
class VectorList;

} // namespace poplar

namespace ipupy {

[[noreturn]] __attribute__((noinline, cold)) inline void
out_of_bounds(const void *field, std::ptrdiff_t index, std::size_t size) {
  // On the stack: a writable static would count as state that the workers share.
  char message[96];
  std::snprintf(message, sizeof message, "index %td is out of bounds for a field of size %zu", index, size);
  fail(message, field);
}

// Elements are mutable even in an Input, because real codelets take plain pointers into one.
template <class T> class Span {
public:
  using value_type = T;
  using size_type = unsigned;
  using reference = T &;
  using iterator = T *;
  using const_iterator = const T *;

  T &operator[](std::size_t index) const {
#ifdef IPUPY_CHECKED
    if (index > count_) out_of_bounds(this, index, count_);
#endif
    return pointer_[index];
  }
  // A field also reads as a pointer to its vector, as in `v->size()` and `(*v)[i]`.
  const Span *operator->() const { return this; }
  const Span &operator*() const { return *this; }

  unsigned size() const { return count_; }
  bool empty() const { return count_ == 0; }
  T *data() const { return pointer_; }
  T *begin() const { return pointer_; }
  T *end() const { return pointer_ + count_; }
  const T *cbegin() const { return begin(); }
  const T *cend() const { return end(); }
  T &front() const { return (*this)[0]; }
  T &back() const { return (*this)[count_ - 1]; }
  const QuarterMetadataBits *getMetadata() const { no_quarter(); }

private:
  T *pointer_;
  std::size_t count_;
};

template <class T> class Scalar {
public:
  using value_type = std::remove_const_t<T>;

  operator T &() const { return *pointer_; }
#ifndef __FLT16_MAX__
  // Going through the Half class would take two user conversions, which C++ does not allow.
  template <class U, class = std::enable_if_t<is_half<T> && std::is_arithmetic_v<U>>> operator U() const {
    return static_cast<U>(*pointer_);
  }
#endif
  T &operator*() const { return *pointer_; }
  T *operator->() const { return pointer_; }
  const QuarterMetadataBits *getMetadata() const { no_quarter(); }

private:
  T *pointer_;
  std::size_t count_;
};

// Assignment of any kind writes the element and never rebinds the field.
template <class T> class WritableScalar : public Scalar<T> {
public:
  WritableScalar() = default;
  WritableScalar(const WritableScalar &) = default;
  T &operator=(const WritableScalar &other) { return **this = *other; }
  T &operator=(const T &value) const { return **this = value; }

#define IPUPY_COMPOUND(op)                                                                                   \
  template <class U> T &operator op(const U & x) const { return **this op static_cast<const Value<U> &>(x); }
  IPUPY_COMPOUND(+=)
  IPUPY_COMPOUND(-=)
  IPUPY_COMPOUND(*=)
  IPUPY_COMPOUND(/=)
  IPUPY_COMPOUND(%=)
  IPUPY_COMPOUND(&=)
  IPUPY_COMPOUND(|=)
  IPUPY_COMPOUND(^=)
  IPUPY_COMPOUND(<<=)
  IPUPY_COMPOUND(>>=)
#undef IPUPY_COMPOUND
  T &operator++() const { return ++**this; }
  T &operator--() const { return --**this; }
  T operator++(int) const { return (**this)++; }
  T operator--(int) const { return (**this)--; }
};

enum : unsigned { RoleInput, RoleOutput, RoleInOut, RolePlain };
enum : unsigned { ShapeScalar, ShapeVector, ShapeVectorList, ShapeScalarList };

template <unsigned Role, unsigned Shape, class T, unsigned Align> struct Traits {
  static constexpr bool is_wrapper = true;
  static constexpr unsigned role = Role;
  static constexpr unsigned shape = Shape;
  static constexpr unsigned alignment = Align > alignof(T) ? Align : alignof(T);
  using Element = std::remove_cv_t<T>;
};

// What Input, Output or InOut of a T derives from, and how it looks to the loader.
template <unsigned Role, class T> struct Connected : Traits<Role, ShapeScalar, T, 1> {
  using Base = std::conditional_t<Role == RoleInput, Scalar<const T>, WritableScalar<T>>;
};
template <unsigned Role, class T, poplar::VectorLayout L, unsigned Align, bool I>
struct Connected<Role, poplar::Vector<T, L, Align, I>> : Traits<Role, ShapeVector, T, Align> {
  using Base = poplar::Vector<T, L, Align, I>;
};
template <unsigned Role, class T, poplar::VectorListLayout L, unsigned Align, bool I>
struct Connected<Role, poplar::VectorList<T, L, Align, I>> : Traits<Role, ShapeVectorList, T, Align> {
  using Base = poplar::VectorList<T, L, Align, I>;
};

// A Vector of fields is a list, and takes its role and alignment from them.
template <class T, unsigned Align, class Inner = FieldTraits<std::remove_cv_t<T>>, bool = Inner::is_wrapper>
struct VectorTraits : Traits<RolePlain, ShapeVector, T, Align> {};
template <class T, unsigned Align, class Inner>
struct VectorTraits<T, Align, Inner, true>
    : Traits<Inner::role, Inner::shape == ShapeScalar ? ShapeScalarList : ShapeVectorList,
             typename Inner::Element, Inner::alignment> {
  static_assert(Inner::shape <= ShapeVector, "a field has at most two dimensions");
};

} // namespace ipupy

namespace poplar {

template <class T, VectorLayout, unsigned, bool> class Vector : public ipupy::Span<T> {};
template <class T, VectorListLayout, unsigned, bool> class VectorList : public ipupy::Span<ipupy::Span<T>> {};

template <class T> class Input : public ipupy::Connected<ipupy::RoleInput, T>::Base {};
template <class T> class Output : public ipupy::Connected<ipupy::RoleOutput, T>::Base {
public:
  using ipupy::Connected<ipupy::RoleOutput, T>::Base::operator=;
};
template <class T> class InOut : public ipupy::Connected<ipupy::RoleInOut, T>::Base {
public:
  using ipupy::Connected<ipupy::RoleInOut, T>::Base::operator=;
};

} // namespace poplar

namespace ipupy {

template <class T> struct FieldTraits<poplar::Input<T>> : Connected<RoleInput, T> {};
template <class T> struct FieldTraits<poplar::Output<T>> : Connected<RoleOutput, T> {};
template <class T> struct FieldTraits<poplar::InOut<T>> : Connected<RoleInOut, T> {};
template <class T, poplar::VectorLayout L, unsigned Align, bool I>
struct FieldTraits<poplar::Vector<T, L, Align, I>> : VectorTraits<T, Align> {};
template <class T, poplar::VectorListLayout L, unsigned Align, bool I>
struct FieldTraits<poplar::VectorList<T, L, Align, I>> : Traits<RolePlain, ShapeVectorList, T, Align> {};

} // namespace ipupy
