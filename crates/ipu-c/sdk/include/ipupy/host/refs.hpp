// Views of the caller's arrays and strings, and intervals.
#pragma once

#include "errors.hpp"

namespace poplar {

/// A view of an array that someone else keeps alive.
template <class T> class ArrayRef {
public:
  typedef T value_type;
  typedef const T *iterator;
  typedef const T *const_iterator;

  constexpr ArrayRef() : first(nullptr), count(0) {}
  // This is a template so that the braces in `reshape({0, 4})` never mean a null pointer and a length.
  template <class U, class = typename std::enable_if<std::is_convertible<U *, const T *>::value>::type>
  constexpr ArrayRef(U *data, std::size_t size) : first(data), count(size) {}
  template <class Allocator>
  ArrayRef(const std::vector<T, Allocator> &elements) : first(elements.data()), count(elements.size()) {}
  template <std::size_t N> ArrayRef(const std::array<T, N> &elements) : first(elements.data()), count(N) {}
  template <std::size_t N> constexpr ArrayRef(const T (&elements)[N]) : first(elements), count(N) {}
  ArrayRef(const std::initializer_list<T> &elements) : ArrayRef(elements.begin(), elements.size()) {}

  const T *data() const { return first; }
  std::size_t size() const { return count; }
  bool empty() const { return count == 0; }
  const T *begin() const { return first; }
  const T *end() const { return first + count; }
  const T *cbegin() const { return begin(); }
  const T *cend() const { return end(); }
  const T &front() const { return first[0]; }
  const T &back() const { return first[count - 1]; }
  const T &operator[](std::size_t index) const { return first[index]; }
  std::vector<T> cloneAsVector() const { return std::vector<T>(begin(), end()); }

private:
  const T *first;
  std::size_t count;
};

/// A view of text that someone else keeps alive.
class StringRef {
public:
  StringRef() : view{"", 0} {}
  StringRef(const char *text) : view{text ? text : "", text ? std::strlen(text) : 0} {}
  StringRef(const char *text, std::size_t size) : view{text, size} {}
  StringRef(const std::string &text) : view{text.data(), text.size()} {}
  explicit StringRef(IpupyText text) : view(text) {}

  const char *data() const { return view.data; }
  std::size_t size() const { return view.len; }
  bool empty() const { return view.len == 0; }
  const char *begin() const { return view.data; }
  const char *end() const { return view.data + view.len; }
  char operator[](std::size_t index) const { return view.data[index]; }
  std::string cloneAsString() const { return std::string(view.data, view.len); }
  operator std::string() const { return cloneAsString(); }
  IpupyText raw() const { return view; }

  friend bool operator==(StringRef a, StringRef b) {
    return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size()) == 0;
  }
  friend bool operator!=(StringRef a, StringRef b) { return !(a == b); }
  friend bool operator<(StringRef a, StringRef b) { return a.cloneAsString() < b.cloneAsString(); }
  friend std::string operator+(StringRef a, StringRef b) {
    return a.cloneAsString().append(b.data(), b.size());
  }
  friend std::ostream &operator<<(std::ostream &stream, StringRef text) {
    return stream << text.cloneAsString();
  }

private:
  IpupyText view;
};

/// The numbers from `begin` up to, but not including, `end`.
template <class T> class GenericInterval {
public:
  GenericInterval() : first(), last() {}
  GenericInterval(T begin, T end) : first(begin), last(end) {}

  const T &begin() const { return first; }
  const T &end() const { return last; }
  const T &lower() const { return first; }
  const T &upper() const { return last; }
  T size() const { return last - first; }

  friend bool operator==(GenericInterval a, GenericInterval b) {
    return a.first == b.first && a.last == b.last;
  }
  friend bool operator!=(GenericInterval a, GenericInterval b) { return !(a == b); }
  friend bool operator<(GenericInterval a, GenericInterval b) {
    return a.first != b.first ? a.first < b.first : a.last < b.last;
  }
  friend bool operator>(GenericInterval a, GenericInterval b) { return b < a; }
  friend bool operator<=(GenericInterval a, GenericInterval b) { return !(b < a); }
  friend bool operator>=(GenericInterval a, GenericInterval b) { return !(a < b); }
  friend std::ostream &operator<<(std::ostream &stream, GenericInterval interval) {
    return stream << '[' << interval.first << ',' << interval.last << ')';
  }

private:
  T first, last;
};

typedef GenericInterval<std::size_t> Interval;

} // namespace poplar
