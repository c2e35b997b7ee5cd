#pragma once

#include <memory>
#include <string>
#include <vector>

#include "format/decoder.h"

namespace weir::format {

// The files that a path or glob stands for. A name that exists is taken as it is, even with brackets in it.
Result<std::vector<std::string>> files_matching(const std::string& pattern);

// Whole records from one file. Each thread keeps one and reuses it.
class Chunk {
 public:
  virtual ~Chunk() = default;
  // Needs nothing from the reader, so chunks decode in parallel.
  virtual void decode(Arena& arena, Decoded& out) = 0;

  std::string path;
  // The line, counted from 1, on which this chunk starts if it is the first of its file. Else 0: it follows
  // the last one.
  std::uint64_t first_line = 0;
};

// Cuts the files that a path or glob names, or standard input for "-", into chunks, in bounded memory.
class FileReader {
 public:
  // An error with a span is the query's fault, such as a column that a header lacks.
  static Result<std::unique_ptr<FileReader>> open(const std::string& path,
                                                  std::shared_ptr<const Settings> settings,
                                                  std::vector<Field> fields);
  virtual ~FileReader() = default;

  virtual std::unique_ptr<Chunk> make_chunk() const = 0;
  // Fills a chunk from make_chunk with what has arrived; false at the end. One thread at a time.
  virtual Result<bool> read(Chunk& chunk) = 0;

  virtual std::uint64_t bytes_read() const = 0;
  virtual std::uint64_t bytes_total() const = 0;  // On disk; 0 if unknown.
};

}  // namespace weir::format
