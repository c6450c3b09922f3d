"""The edits of objects and keyframes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from siamfc.annotation import editing, identity_editing
from siamfc.annotation.import_merging import ImportMerger, ImportSummary
from siamfc.annotation.project.base import ProjectBase, check_object_count
from siamfc.errors import InputError
from siamfc.formats.object_builder import ImportedObject
from siamfc.formats.objects import DEFAULT_LABEL, ObjectAnnotation
from siamfc.tracking.tracker import MAX_TARGET_COUNT


class ObjectEdits(ProjectBase):
    def add(self, frame: int, box: Iterable[float], name: str | None = None, label: str = DEFAULT_LABEL) -> int:
        """Add an object with one keyframe.

        Args:
            frame: The keyframe's index.
            box: The object's x, y, w and h on that frame.
            name: The name of the individual object. The default is the label followed by the id.
            label: The object's class.

        Returns:
            The new object's id, which is never reused, or that of an object with the same name and keyframe.

        Raises:
            InputError: If an argument is invalid, or if the project already has 1,000 objects.
        """
        with self._lock:
            name = name or editing.make_default_name(label, self._store.get_next_object_id())
            keyframes = {frame: editing.validate_keyframe(self.video, frame, box)}
            return self.add_objects([ObjectAnnotation(name, label, keyframes)])[0]

    def add_objects(self, annotations: Iterable[ObjectAnnotation]) -> list[int]:
        """Add several objects as one edit. One whose name and keyframes an object already has is not added again.

        Args:
            annotations: The objects.

        Returns:
            The id of each of `annotations`, new or existing.

        Raises:
            InputError: If a keyframe is invalid, or if the project would have over 1,000 objects.
        """
        new_objects = list(map(partial(editing.validate_keyframes, self.video), annotations))
        subject = new_objects[0].name if len(new_objects) == 1 else f"{len(new_objects)} objects"
        with self._edit_objects(f"Add {subject}") as objects:
            object_ids = []
            next_id = self._store.get_next_object_id()
            for annotation in new_objects:
                object_id = editing.find_duplicate(objects, annotation)
                if object_id is None:
                    object_id = next_id
                    objects[object_id] = annotation
                    next_id += 1
                object_ids.append(object_id)
            return object_ids

    def import_objects(
        self, imported: Sequence[ImportedObject], path: Path, overwrite: bool = False, replace_all: bool = False
    ) -> ImportSummary:
        """Add or update a file's objects as one edit. Where the file contradicts a person's edit, the edit stays.

        Args:
            imported: The objects, from `siamfc.formats.importing.read_annotations`.
            path: The file. Its next import applies only what has changed in it since this one.
            overwrite: Whether the file's objects replace the project's entirely, with their edits.
            replace_all: Whether all of the project's objects are deleted first.

        Returns:
            Counts of what was added, updated and left out.

        Raises:
            InputError: If a keyframe or a text is invalid, or if the project would have over 1,000 objects.
        """
        if len(imported) > MAX_TARGET_COUNT:
            raise InputError(f"{path} has {len(imported)} objects. The limit is {MAX_TARGET_COUNT} in a project.")
        origin = path.resolve().as_uri()
        with self._run_transaction():
            before = self.objects
            tracks = [] if replace_all else self._cache.get_tracks(allow_stale=False)
            merger = ImportMerger(
                objects={} if replace_all else dict(before),
                tracks={track.id: track for track in tracks},
                previous_records={} if replace_all else self._store.read_import_records(),
                read_former_texts=self._store.read_former_texts,
                image_size=(self.video.width, self.video.height),
                next_object_id=self._store.get_next_object_id(),
            )
            merger.merge_objects([editing.validate_keyframes(self.video, item) for item in imported], origin, overwrite)
            check_object_count(merger.objects)
            self._store.write_import(before, merger.objects, origin, merger.records, f"Import {path.name}")
            if replace_all:
                merger.summary.counts["Objects deleted because the file replaces them"] = len(before)
            return merger.summary

    def draw(self, object_id: int, frame: int, box: Iterable[float]) -> None:
        """Set a keyframe, which tracking never changes. In a reviewed range, it changes no other frame.

        An absence that starts on its frame then starts one frame later. Any other that contains it ends there.

        Args:
            object_id: The object's id.
            frame: The keyframe's index.
            box: The object's x, y, w and h on that frame.

        Raises:
            InputError: If there is no such object or frame, or if the box is invalid.
        """
        with self._edit_objects(f"Draw {{}} on frame {frame}", object_id) as objects:
            keyframe_box = editing.validate_keyframe(self.video, frame, box)
            objects[object_id] = objects[object_id].with_keyframe(frame, keyframe_box)

    def erase(self, object_id: int, frame: int) -> None:
        """Delete a keyframe.

        Args:
            object_id: The object's id.
            frame: The keyframe's index.

        Raises:
            InputError: If there is no such object or keyframe.
        """
        with self._edit_objects(f"Delete the keyframe of {{}} on frame {frame}", object_id) as objects:
            objects[object_id] = objects[object_id].without_keyframe(frame)

    def rename(self, object_id: int, name: str | None = None, label: str | None = None) -> None:
        """Change an object's name, its label, or both.

        Args:
            object_id: The object's id.
            name: The new name. None or an empty string keeps the current one.
            label: The new class. None or an empty string keeps the current one.

        Raises:
            InputError: If there is no such object, or if a text is not one line of up to 200 characters.
        """
        with self._edit_objects("Rename {}" if name else "Change the class of {}", object_id) as objects:
            annotation = objects[object_id]
            objects[object_id] = replace(annotation, name=name or annotation.name, label=label or annotation.label)

    def delete(self, object_id: int) -> None:
        """Delete an object.

        Args:
            object_id: The object's id.

        Raises:
            InputError: If there is no such object.
        """
        with self._edit_objects("Delete {}", object_id) as objects:
            del objects[object_id]

    def split(self, object_id: int, frame: int) -> int:
        """Split an object in two. Frames that this separates from every keyframe get one from the current track.

        Args:
            object_id: The object's id. It keeps the frames before `frame`.
            frame: The first frame of the new object.

        Returns:
            The new object's id.

        Raises:
            InputError: If there is no such object, or if a part would have no keyframe.
        """
        with self._edit_objects(f"Split {{}} at frame {frame}", object_id) as objects:
            track = self._cache.get_track(object_id, allow_stale=False)
            first_part, second_part = identity_editing.split_object(self.video, objects[object_id], track, frame)
            new_id = self._store.get_next_object_id()
            objects[object_id] = first_part
            objects[new_id] = replace(second_part, name=editing.make_default_name(second_part.label, new_id))
            return new_id

    def merge(self, object_id: int, other_id: int) -> None:
        """Merge two objects. The result has the keyframes and ranges of both.

        An absence stays, unless the other object has a keyframe in it: then the other object's boxes fill it.

        Args:
            object_id: The object that remains, with its name and label.
            other_id: The object that is deleted.

        Raises:
            InputError: If an object does not exist, if the ids are equal, or if two keyframes conflict.
        """
        if object_id == other_id:
            raise InputError("An object cannot be merged with itself.")
        with self._edit_objects("Merge {1} into {0}", object_id, other_id) as objects:
            tracks = [self._cache.get_track(key, allow_stale=False) for key in (object_id, other_id)]
            objects[object_id] = identity_editing.merge_objects(objects[object_id], objects.pop(other_id), *tracks)

    def swap(self, object_id: int, other_id: int, frame: int) -> None:
        """Exchange two objects' boxes, keyframes and ranges from a frame on. Each gets a keyframe on both sides.

        Args:
            object_id: One object's id.
            other_id: The other's.
            frame: The first frame to exchange.

        Raises:
            InputError: If an object or the frame does not exist, if the ids are equal, or if the frame is not tracked.
        """
        if object_id == other_id:
            raise InputError("An object cannot be swapped with itself.")
        self.video.check_frame_index(frame)
        with self._edit_objects(f"Swap {{}} and {{}} from frame {frame}", object_id, other_id) as objects:
            first, second = (self._cut_object(objects, key, frame) for key in (object_id, other_id))
            objects[object_id] = identity_editing.join_parts(first, second, len(self.video))
            objects[other_id] = identity_editing.join_parts(second, first, len(self.video))
            for cut in (first, second):
                self._cache.seed_tracklets(identity_editing.make_known_rows(cut))

    def _cut_object(self, objects: dict[int, ObjectAnnotation], object_id: int, frame: int) -> identity_editing.Cut:
        track = self._cache.get_track(object_id, allow_stale=False)
        return identity_editing.cut_object(self.video, objects[object_id], track, frame)
