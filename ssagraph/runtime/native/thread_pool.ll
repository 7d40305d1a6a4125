; What all compiled programs share: a pool of threads for the chunks of a loop, and the check for signals.
;
; A worker waits for its next job by spinning, and ends when none comes. So there are no locks, and an idle
; process has no threads. The caller never waits for a worker to arrive: it takes over that worker's chunks.

; One thread's view of a run: the work left until its next check, when it next lets Python handle signals,
; the lowest chunk that has failed, and its own chunk.
%Watch = type { i64, i64, ptr, i64 }
; task(context, chunk, watch), its context, the number of chunks and of threads, and the lowest failed chunk.
%Job = type { ptr, ptr, i64, i64, i64 }
; A counter that has its cache lines to itself.
%Line = type [16 x i64]

@threads = global i64 1
@busy = global %Line zeroinitializer, align 128
@job = internal global %Job zeroinitializer, align 128
; For each thread, the next chunk of its share.
@cursors = internal global [64 x %Line] zeroinitializer, align 128
; For each worker: 0 if it has ended, 1 if it waits, 2 if it is offered the job, 3 if it works.
@states = global [64 x %Line] zeroinitializer, align 128

; A C long has 32 bits on Windows, so only those are read: of a thread's id, and of a time's nanoseconds.
declare i32 @sched_yield()
declare i32 @timespec_get(ptr, i32)
declare i32 @PyThread_start_new_thread(ptr, ptr)
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare i32 @PyErr_CheckSignals()

; Whether to give up: a signal handler has raised, or an earlier chunk has failed.
define i1 @ssagraph.must_stop(ptr %watch) nounwind noinline {
entry:
  %time = alloca { i64, i64 }
  store i64 1048576, ptr %watch
  %due.at = getelementptr %Watch, ptr %watch, i64 0, i32 1
  %lowest.at.at = getelementptr %Watch, ptr %watch, i64 0, i32 2
  %chunk.at = getelementptr %Watch, ptr %watch, i64 0, i32 3
  %lowest.at = load ptr, ptr %lowest.at.at
  %lowest = load atomic i64, ptr %lowest.at monotonic, align 8
  %chunk = load i64, ptr %chunk.at
  %is.late = icmp slt i64 %lowest, %chunk
  br i1 %is.late, label %stop, label %clock
clock:
  call i32 @timespec_get(ptr %time, i32 1)
  %nanoseconds.at = getelementptr i64, ptr %time, i64 1
  %seconds = load i64, ptr %time
  %narrow = load i32, ptr %nanoseconds.at
  %nanoseconds = zext i32 %narrow to i64
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %nanoseconds
  %due = load i64, ptr %due.at
  %is.due = icmp sge i64 %now, %due
  br i1 %is.due, label %wind, label %go.on
wind:
  ; Taking the interpreter lock may mean waiting for it, so it is done ten times a second at most.
  %next = add i64 %now, 100000000
  store i64 %next, ptr %due.at
  %is.first = icmp eq i64 %due, 0
  br i1 %is.first, label %go.on, label %signals
signals:
  %lock = call i32 @PyGILState_Ensure()
  %status = call i32 @PyErr_CheckSignals()
  call void @PyGILState_Release(i32 %lock)
  %has.raised = icmp ne i32 %status, 0
  br i1 %has.raised, label %interrupt, label %go.on
interrupt:
  store atomic i64 -1, ptr %lowest.at monotonic, align 8
  br label %stop
stop:
  ret i1 true
go.on:
  ret i1 false
}

; Runs task(context, chunk, watch) for each chunk. Gives the lowest chunk for which that was not 0,
; or the number of chunks if there is none, or -1 if a signal handler has raised.
define i64 @ssagraph.run_chunks(ptr %task, ptr %context, i64 %chunks, ptr %watch) nounwind {
entry:
  %threads = load i64, ptr @threads
  %members = call i64 @llvm.smin.i64(i64 %threads, i64 %chunks)
  %wants.pool = icmp sgt i64 %members, 1
  br i1 %wants.pool, label %ask, label %alone
ask:
  %was.busy = atomicrmw xchg ptr @busy, i64 1 acquire
  %is.free = icmp eq i64 %was.busy, 0
  br i1 %is.free, label %together, label %alone
together:
  %outcome = call i64 @lead(ptr %task, ptr %context, i64 %chunks, i64 %members, ptr %watch)
  store atomic i64 0, ptr @busy release, align 8
  ret i64 %outcome
alone:
  %chunk = phi i64 [ 0, %entry ], [ 0, %ask ], [ %following, %run ]
  %is.left = icmp slt i64 %chunk, %chunks
  br i1 %is.left, label %run, label %done
run:
  %status = call i32 %task(ptr %context, i64 %chunk, ptr %watch)
  %following = add i64 %chunk, 1
  %is.fine = icmp eq i32 %status, 0
  br i1 %is.fine, label %alone, label %failed
failed:
  %is.signal = icmp slt i32 %status, 0
  %culprit = select i1 %is.signal, i64 -1, i64 %chunk
  ret i64 %culprit
done:
  ret i64 %chunks
}

define internal i64 @lead(ptr %task, ptr %context, i64 %chunks, i64 %members, ptr %watch) nounwind {
entry:
  %own = alloca %Watch
  %job.0 = insertvalue %Job poison, ptr %task, 0
  %job.1 = insertvalue %Job %job.0, ptr %context, 1
  %job.2 = insertvalue %Job %job.1, i64 %chunks, 2
  %job.3 = insertvalue %Job %job.2, i64 %members, 3
  %job.4 = insertvalue %Job %job.3, i64 %chunks, 4
  store %Job %job.4, ptr @job
  br label %share
share:
  %member = phi i64 [ 0, %entry ], [ %next.member, %share ]
  %cursor = getelementptr %Line, ptr @cursors, i64 %member
  %first = call i64 @share_start(i64 %member)
  store i64 %first, ptr %cursor
  %next.member = add i64 %member, 1
  %are.shared = icmp eq i64 %next.member, %members
  br i1 %are.shared, label %offer, label %share
offer:
  %invited = phi i64 [ 1, %share ], [ %next.invited, %offer ]
  call void @invite(i64 %invited)
  %next.invited = add i64 %invited, 1
  %are.invited = icmp eq i64 %next.invited, %members
  br i1 %are.invited, label %take.part, label %offer
take.part:
  %lowest.at = getelementptr %Job, ptr @job, i64 0, i32 4
  %outer = load %Watch, ptr %watch
  %inner = insertvalue %Watch %outer, ptr %lowest.at, 2
  store %Watch %inner, ptr %own
  call void @drain(i64 0, ptr %own)
  br label %join
join:
  %joined = phi i64 [ 1, %take.part ], [ %next.joined, %join ]
  call void @await(i64 %joined, ptr %own)
  %next.joined = add i64 %joined, 1
  %are.joined = icmp eq i64 %next.joined, %members
  br i1 %are.joined, label %done, label %join
done:
  %timers = load { i64, i64 }, ptr %own
  store { i64, i64 } %timers, ptr %watch
  %lowest = load i64, ptr %lowest.at
  ret i64 %lowest
}

; A thread gets the same share of each loop, whose data is then still in its cache.
define internal i64 @share_start(i64 %member) nounwind {
  %job = load { ptr, ptr, i64, i64 }, ptr @job
  %chunks = extractvalue { ptr, ptr, i64, i64 } %job, 2
  %members = extractvalue { ptr, ptr, i64, i64 } %job, 3
  %scaled = mul i64 %chunks, %member
  %start = udiv i64 %scaled, %members
  ret i64 %start
}

define internal void @invite(i64 %member) nounwind {
entry:
  %state = getelementptr %Line, ptr @states, i64 %member
  %before = atomicrmw xchg ptr %state, i64 2 release
  %has.ended = icmp eq i64 %before, 0
  br i1 %has.ended, label %start, label %done
start:
  %argument = inttoptr i64 %member to ptr
  %thread = call i32 @PyThread_start_new_thread(ptr @work, ptr %argument)
  %is.refused = icmp eq i32 %thread, -1
  br i1 %is.refused, label %do.without, label %done
do.without:
  store atomic i64 0, ptr %state monotonic, align 8
  br label %done
done:
  ret void
}

; Withdraws the offer, or else waits for the worker to finish.
define internal void @await(i64 %member, ptr %watch) nounwind {
entry:
  %state = getelementptr %Line, ptr @states, i64 %member
  cmpxchg ptr %state, i64 2, i64 1 acquire acquire
  %chunk.at = getelementptr %Watch, ptr %watch, i64 0, i32 3
  store i64 0, ptr %chunk.at
  br label %wait
wait:
  %is.done = call i1 @changes(ptr %state, i64 3)
  br i1 %is.done, label %done, label %listen
listen:
  call i1 @ssagraph.must_stop(ptr %watch)
  br label %wait
done:
  ret void
}

; Spins for a microsecond or two while a state stays as it is, and then lets other threads have the core.
define internal i1 @changes(ptr %state, i64 %from) nounwind {
entry:
  br label %look
look:
  %turn = phi i64 [ 0, %entry ], [ %next.turn, %again ]
  %now = load atomic i64, ptr %state acquire, align 8
  %is.same = icmp eq i64 %now, %from
  br i1 %is.same, label %again, label %changed
again:
  %next.turn = add i64 %turn, 1
  %is.patient = icmp slt i64 %turn, 3000
  br i1 %is.patient, label %look, label %yield
yield:
  call i32 @sched_yield()
  ret i1 false
changed:
  ret i1 true
}

; Runs the chunks of a thread's own share, and then what is left of the others'.
define internal void @drain(i64 %member, ptr %watch) nounwind {
entry:
  %job = load { ptr, ptr, i64, i64 }, ptr @job
  %task = extractvalue { ptr, ptr, i64, i64 } %job, 0
  %context = extractvalue { ptr, ptr, i64, i64 } %job, 1
  %members = extractvalue { ptr, ptr, i64, i64 } %job, 3
  %lowest.at = getelementptr %Job, ptr @job, i64 0, i32 4
  %chunk.at = getelementptr %Watch, ptr %watch, i64 0, i32 3
  br label %share
share:
  %visited = phi i64 [ 0, %entry ], [ %next.visited, %move.on ]
  %turn = add i64 %member, %visited
  %owner = urem i64 %turn, %members
  %cursor = getelementptr %Line, ptr @cursors, i64 %owner
  %neighbour = add i64 %owner, 1
  %end = call i64 @share_start(i64 %neighbour)
  br label %claim
claim:
  %chunk = atomicrmw add ptr %cursor, i64 1 monotonic
  %lowest = load atomic i64, ptr %lowest.at monotonic, align 8
  %stop = call i64 @llvm.smin.i64(i64 %end, i64 %lowest)
  %is.wanted = icmp slt i64 %chunk, %stop
  br i1 %is.wanted, label %run, label %move.on
run:
  store i64 %chunk, ptr %chunk.at
  %status = call i32 %task(ptr %context, i64 %chunk, ptr %watch)
  %is.fine = icmp eq i32 %status, 0
  br i1 %is.fine, label %claim, label %failed
failed:
  atomicrmw min ptr %lowest.at, i64 %chunk monotonic
  br label %claim
move.on:
  %next.visited = add i64 %visited, 1
  %are.visited = icmp eq i64 %next.visited, %members
  br i1 %are.visited, label %done, label %share
done:
  ret void
}

; A worker's life. Signals are never due for it, since only Python's own threads can handle them.
define internal void @work(ptr %argument) nounwind {
entry:
  %watch = alloca %Watch
  store %Watch { i64 1048576, i64 9223372036854775807, ptr getelementptr (%Job, ptr @job, i64 0, i32 4), i64 0 }, ptr %watch
  %member = ptrtoint ptr %argument to i64
  %state = getelementptr %Line, ptr @states, i64 %member
  br label %wait
wait:
  %idle = phi i64 [ 0, %entry ], [ 0, %accept ], [ 0, %help ], [ 0, %leave ], [ %longer, %tire ]
  %is.offered = call i1 @changes(ptr %state, i64 1)
  br i1 %is.offered, label %accept, label %tire
accept:
  %acceptance = cmpxchg ptr %state, i64 2, i64 3 acquire monotonic
  %is.in.time = extractvalue { i64, i1 } %acceptance, 1
  br i1 %is.in.time, label %help, label %wait
help:
  call void @drain(i64 %member, ptr %watch)
  store atomic i64 1, ptr %state release, align 8
  br label %wait
tire:
  %longer = add i64 %idle, 1
  %stays = icmp slt i64 %idle, 500
  br i1 %stays, label %wait, label %leave
leave:
  %farewell = cmpxchg ptr %state, i64 1, i64 0 monotonic monotonic
  %has.left = extractvalue { i64, i1 } %farewell, 1
  br i1 %has.left, label %done, label %wait
done:
  ret void
}
