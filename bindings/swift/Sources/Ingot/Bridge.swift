// Between Swift's values and the C API's.
import CIngot
import Dispatch

/// It must be called on the thread that got the status.
func check(_ status: ingot_status) throws {
  let kind: IngotError.Kind
  switch status {
  case INGOT_OK: return
  case INGOT_CANCELLED: throw CancellationError()
  case INGOT_BAD_INPUT: kind = .badInput
  case INGOT_OUT_OF_MEMORY: kind = .outOfMemory
  case INGOT_BUSY: kind = .busy
  case INGOT_UNSUPPORTED: kind = .unsupported
  default: kind = .failure
  }
  throw IngotError(kind: kind, description: String(cString: ingot_last_error()))
}

/// Holds what a call's arguments point to.
final class Arena {
  private var blocks: [UnsafeMutableRawPointer] = []

  deinit { blocks.forEach { $0.deallocate() } }

  func keep<Element>(_ values: [Element]) -> UnsafePointer<Element> {
    let block = UnsafeMutablePointer<Element>.allocate(capacity: values.count + 1)
    block.initialize(from: values, count: values.count)
    blocks.append(UnsafeMutableRawPointer(block))
    return UnsafePointer(block)
  }

  func text(_ text: String?) throws -> UnsafePointer<CChar>? {
    guard let text else { return nil }
    if text.utf8.contains(0) {
      throw IngotError(kind: .badInput, description: "a text holds the character U+0000. Remove it")
    }
    return keep(Array(text.utf8CString))
  }

  static func lend<Result>(_ action: (Arena) throws -> Result) rethrows -> Result {
    let arena = Arena()
    return try withExtendedLifetime(arena) { try action(arena) }
  }
}

/// A closure that passes through C as `user_data`. Its owner keeps it alive.
final class Handler<Value> {
  var take: (Value) -> Void

  init(_ take: @escaping (Value) -> Void) { self.take = take }

  var address: UnsafeMutableRawPointer { Unmanaged.passUnretained(self).toOpaque() }

  static func at(_ address: UnsafeMutableRawPointer?) -> Handler {
    Unmanaged<Handler>.fromOpaque(address!).takeUnretainedValue()
  }
}

private final class Cancellation: @unchecked Sendable {
  var handle: OpaquePointer?

  init() throws { try check(ingot_cancellation_create(&handle)) }
  deinit { ingot_cancellation_free(handle) }
}

/// Runs a call that blocks, off the few threads that tasks share. It is given the task's cancellation.
func blocking<Result: Sendable>(
  on queue: DispatchQueue = .global(qos: .userInitiated),
  _ call: @escaping @Sendable (OpaquePointer?) throws -> Result
) async throws -> Result {
  let cancellation = try Cancellation()
  return try await withTaskCancellationHandler {
    try await withCheckedThrowingContinuation { continuation in
      queue.async {
        withExtendedLifetime(cancellation) { continuation.resume(with: .init { try call(cancellation.handle) }) }
      }
    }
  } onCancel: {
    ingot_cancel(cancellation.handle)
  }
}

extension String {
  init(_ text: ingot_text) {
    self.init(decoding: UnsafeRawBufferPointer(start: text.data, count: text.length), as: UTF8.self)
  }
}

extension Segment {
  init(_ segment: ingot_segment) {
    let words = UnsafeBufferPointer(start: segment.words, count: segment.word_count).map { $0!.pointee }
    self.init(
      start: segment.start, end: segment.end, text: String(segment.text),
      words: words.map { Word(start: $0.start, end: $0.end, text: String($0.text)) })
  }
}

extension Transcript {
  init(from call: (UnsafeMutablePointer<UnsafeMutablePointer<ingot_transcript>?>) throws -> ingot_status) throws {
    var made: UnsafeMutablePointer<ingot_transcript>?
    try check(call(&made))
    defer { ingot_transcript_free(made) }
    let whole = made!.pointee
    self.init(
      text: String(whole.text), language: String(cString: whole.language), audioSeconds: whole.audio_seconds,
      segments: UnsafeBufferPointer(start: whole.segments, count: whole.segment_count).map { Segment($0!.pointee) })
  }
}

/// The options of a call that reports events as it goes, and can be cancelled.
protocol CallOptions: Sendable {
  associatedtype Event
  associatedtype ForC

  func forC(_ arena: Arena, _ handler: Handler<Event>, _ cancellation: OpaquePointer?) throws -> ForC
}

extension GenerateOptions: CallOptions {
  func forC(_ arena: Arena, _ handler: Handler<Piece>, _ cancellation: OpaquePointer?) throws -> ingot_generate_options {
    var options = ingot_generate_options()
    ingot_generate_options_init(&options, MemoryLayout<ingot_generate_options>.size)
    options.on_piece = { piece, address in
      Handler<Piece>.at(address).take(Piece(text: String(piece!.pointee.text), reasoning: String(piece!.pointee.reasoning)))
      return 0
    }
    options.user_data = handler.address
    options.cancellation = cancellation
    options.stops = arena.keep(try stops.map(arena.text))
    options.stop_count = stops.count
    options.temperature = temperature ?? .nan
    options.top_p = topP ?? .nan
    options.min_p = minP ?? .nan
    options.repetition_penalty = repetitionPenalty ?? .nan
    options.seed = seed ?? -1
    options.top_k = Int32(clamping: topK ?? -1)
    options.max_new_tokens = Int32(clamping: maxNewTokens ?? -1)
    options.raw = raw ? 1 : 0
    options.ignore_eos = ignoreEOS ? 1 : 0
    return options
  }
}

extension TranscribeOptions: CallOptions {
  func forC(
    _ arena: Arena, _ handler: Handler<Segment>, _ cancellation: OpaquePointer?
  ) throws -> ingot_transcribe_options {
    var options = ingot_transcribe_options()
    ingot_transcribe_options_init(&options, MemoryLayout<ingot_transcribe_options>.size)
    options.on_segment = { segment, address in
      Handler<Segment>.at(address).take(Segment(segment!.pointee))
      return 0
    }
    options.user_data = handler.address
    options.cancellation = cancellation
    options.language = try arena.text(language)
    options.prompt = try arena.text(prompt)
    options.translate = translate ? 1 : 0
    options.word_timestamps = wordTimestamps ? 1 : 0
    return options
  }
}
