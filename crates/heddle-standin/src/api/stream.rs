//! Streams and events.

use crate::state::{Driver, Status, device, driver, find, handle, require};
use crate::stream::{Action, CapturePoint, Event, Position, Role, Stream};
use crate::sys::*;
use std::ffi::{c_int, c_uint, c_void};
use std::sync::Arc;

/// Says "not ready" of pending work and then runs it, so that polling ends.
fn query(d: &mut Driver, position: Option<Position>) -> Status {
    match position.filter(|&position| !d.has_reached(position)) {
        Some(position) => (d.run_to(position), Err(CUDA_ERROR_NOT_READY)).1,
        None => Ok(()),
    }
}

export! {
    Create fn cuStreamCreateWithPriority(d, stream: &mut CUstream, flags: c_uint, priority: c_int) {
        let id = d.fresh_id();
        d.streams.insert(id, Stream::new(Role::Made, flags & CU_STREAM_NON_BLOCKING == 0, priority));
        *stream = handle(id);
    }

    Release fn cuStreamDestroy_v2(d, stream: CUstream) {
        let id = d.stream(stream)?;
        find!(d.streams.get_mut(stream.addr())).role = Role::Destroyed;
        d.streams.entry(id).and_modify(|stream| stream.capture = None);
        d.forget_finished_streams();
    }

    Use fn cuStreamGetPriority(d, stream: CUstream, priority: &mut c_int) {
        let id = d.stream(stream)?;
        *priority = d.streams[&id].priority;
    }

    Use fn cuStreamGetId(d, stream: CUstream, id: &mut u64) { *id = d.running_stream(stream)? as u64 }

    Use fn cuStreamIsCapturing(d, stream: CUstream, status: &mut c_uint) {
        let id = d.stream(stream)?;
        *status = d.streams[&id].capture.is_some().into();
    }

    Use fn cuStreamQuery(d, stream: CUstream) {
        let id = d.running_stream(stream)?;
        query(d, Some(d.end_of(id)))?;
    }

    Use fn cuStreamSynchronize(d, stream: CUstream) {
        let id = d.running_stream(stream)?;
        // A default stream's ties to others are made when work is enqueued.
        d.enqueue(stream, Action::Nothing.into())?;
        d.run_to(d.end_of(id));
        d.health()?;
    }

    Use fn cuStreamWaitEvent(d, stream: CUstream, event: CUevent, _: c_uint) {
        let (id, event) = (d.stream(stream)?, find!(d.events.get(event.addr())));
        match (event.captured.clone(), event.position) {
            (Some(CapturePoint { graph, after }), _) => {
                let capture = &mut find!(d.streams.get_mut(id)).capture;
                let point = capture.get_or_insert(CapturePoint { graph, after: Vec::new() });
                require(point.graph == graph)?;
                point.after.extend(after);
                point.after.sort();
                point.after.dedup();
            }
            (None, Some(position)) => {
                d.running_stream(stream)?;
                d.enqueue(stream, Action::Wait(position).into())?;
            }
            (None, None) => {}
        }
    }

    Create fn cuStreamAddCallback(d, stream: CUstream, function: CUstreamCallback,
        data: *mut c_void, _: c_uint) {
        let id = d.running_stream(stream)?;
        d.enqueue(stream, Action::Callback { function, data: data.expose_provenance() }.into())?;
        // Nobody may ever wait for the stream, yet the callback must come.
        let end = d.end_of(id);
        std::thread::spawn(move || driver().run_to(end));
    }

    Create fn cuEventCreate(d, event: &mut CUevent, flags: c_uint) {
        let id = d.fresh_id();
        d.events.insert(id, Event { device: device(), flags, ..Event::default() });
        *event = handle(id);
    }

    Release fn cuEventDestroy_v2(d, event: CUevent) { find!(d.events.remove(event.addr())); }

    Create fn cuEventRecord(d, event: CUevent, stream: CUstream) {
        let (id, time) = (d.stream(stream)?, Arc::default());
        if find!(d.events.get(event.addr())).device != d.streams[&id].device {
            return Err(d.stale("event in the stream's context like", event.addr()));
        }
        let captured = d.streams[&id].capture.clone();
        if captured.is_none() {
            d.enqueue(stream, Action::Stamp(Arc::clone(&time)).into())?;
        }
        let (position, event) = (Some(d.end_of(id)), find!(d.events.get_mut(event.addr())));
        *event = Event { position, captured, time, ..*event };
    }

    Use fn cuEventQuery(d, event: CUevent) {
        let position = find!(d.events.get(event.addr())).position;
        query(d, position)?;
    }

    Use fn cuEventSynchronize(d, event: CUevent) {
        if let Some(position) = find!(d.events.get(event.addr())).position {
            d.run_to(position);
        }
        d.health()?;
    }

    Use fn cuEventElapsedTime(d, milliseconds: &mut f32, start: CUevent, end: CUevent) {
        let mut time = |event: CUevent| {
            let event = find!(d.events.get(event.addr()));
            if event.flags & CU_EVENT_DISABLE_TIMING != 0 || event.position.is_none() {
                return Err(CUDA_ERROR_INVALID_HANDLE);
            }
            event.time.get().copied().ok_or(CUDA_ERROR_NOT_READY)
        };
        *milliseconds = (time(end)? - time(start)?).as_secs_f32() * 1e3;
    }

    // Handles open only in the process that made them, which the real driver refuses.
    Use fn cuIpcGetEventHandle(d, exported: &mut CUipcEventHandle, event: CUevent) {
        require(find!(d.events.get(event.addr())).flags & CU_EVENT_INTERPROCESS != 0)?;
        exported.reserved[..8].copy_from_slice(&event.addr().to_ne_bytes());
    }

    Create fn cuIpcOpenEventHandle(d, event: &mut CUevent, exported: CUipcEventHandle) {
        let original = usize::from_ne_bytes(exported.reserved.as_chunks().0[0]);
        let (id, original) = (d.fresh_id(), d.events.get(&original).ok_or(CUDA_ERROR_INVALID_HANDLE)?);
        let copy = Event { captured: None, time: original.time.clone(), ..*original };
        d.events.insert(id, copy);
        *event = handle(id);
    }
}
