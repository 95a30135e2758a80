// The names and source lines that variables and steps have in messages and profiles.
#pragma once

#include "object.hpp"

namespace poplar {

typedef std::uint64_t DebugId;

class SourceLocation {
public:
  constexpr SourceLocation() : function(""), file(""), line(0) {}
  constexpr SourceLocation(const char *functionName, const char *fileName, unsigned lineNumber)
      : function(functionName), file(fileName), line(lineNumber) {}
  /// As a default argument, this is the place of the call.
  static SourceLocation Current(const char *functionName = __builtin_FUNCTION(),
                                const char *fileName = __builtin_FILE(),
                                unsigned lineNumber = __builtin_LINE()) {
    return SourceLocation(functionName, fileName, lineNumber);
  }

  const char *getFunctionName() const { return function; }
  const char *getFileName() const { return file; }
  unsigned getLineNumber() const { return line; }
  bool isValid() const { return line != 0; }

private:
  const char *function, *file;
  unsigned line;
};

class DebugContext;

} // namespace poplar

namespace ipupy {

/// A name made of parts with slashes between them, which is all that Poplar's three kinds of context hold
/// here.
class DebugPath {
public:
  std::string getPathName() const { return path; }
  poplar::DebugId getId() const { return 0; }

protected:
  DebugPath(const std::string &parent, const std::string &name)
      : path(parent.empty() || name.empty() ? parent + name : parent + "/" + name) {}
  std::string path;
};

} // namespace ipupy

namespace poplar {

enum class DebugSerializationFormat { JSON, CBOR };

/// Its name reaches the profile. The values and the streamer only feed Poplar's own tools, and have no
/// effect.
class DebugInfo : public ipupy::DebugPath {
public:
  DebugInfo(const DebugContext &context, const std::string &layer);
  virtual ~DebugInfo() {}
  template <class T> bool setValue(const std::string &, const T &) { return true; }
  static void initializeStreamer(const std::string &,
                                 DebugSerializationFormat = DebugSerializationFormat::CBOR) {}
  static void closeStreamer() {}
};

class DebugNameAndId : public ipupy::DebugPath {
public:
  DebugNameAndId(const std::string &name = "", DebugId = 0, const std::string &parentPath = "")
      : DebugPath(parentPath, name) {}
  DebugNameAndId(const char *name) : DebugPath("", name) {}
  DebugNameAndId(const DebugInfo &parent, const std::string &name = "")
      : DebugPath(parent.getPathName(), name) {}
  DebugNameAndId(const DebugNameAndId &parent, const std::string &name) : DebugPath(parent.path, name) {}
};

class DebugContext : public ipupy::DebugPath {
public:
  DebugContext(SourceLocation at = SourceLocation::Current()) : DebugPath("", ""), location(at) {}
  DebugContext(const char *name, SourceLocation at = SourceLocation::Current())
      : DebugPath("", name), location(at) {}
  DebugContext(const std::string &name, SourceLocation at = SourceLocation::Current())
      : DebugPath("", name), location(at) {}
  DebugContext(StringRef name, SourceLocation at = SourceLocation::Current())
      : DebugPath("", name), location(at) {}
  DebugContext(const DebugInfo &parent, const std::string &name = "",
               SourceLocation at = SourceLocation::Current())
      : DebugPath(parent.getPathName(), name), location(at) {}
  DebugContext(const DebugNameAndId &parent, const std::string &name = "",
               SourceLocation at = SourceLocation::Current())
      : DebugPath(parent.getPathName(), name), location(at) {}
  DebugContext(const DebugContext &parent, const std::string &name)
      : DebugPath(parent.path, name), location(parent.location) {}

  IpupyOrigin raw() const {
    return {StringRef(path).raw(), StringRef(location.getFileName()).raw(), location.getLineNumber()};
  }

private:
  SourceLocation location;
};

inline DebugInfo::DebugInfo(const DebugContext &context, const std::string &)
    : DebugPath(context.getPathName(), "") {}

} // namespace poplar
