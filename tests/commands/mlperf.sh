#!/usr/bin/env bash
# MLPerf's HDF5 shards, sound and faulty.
# shellcheck source=tests/commands/lib.sh
. "$CB_SOURCE/tests/commands/lib.sh"

recipe=(pretrain --model shape.json --tokenizer vocab.txt --precision fp32 --batch-size 16 --max-steps 20)
write_hdf5=$CB_BUILD/tests/bin/write-hdf5

# rows FIRST COUNT [MASKING]: a row's number decides its text. See tests/support/hdf5.c.
rows() {
    awk -v first="$1" -v count="$2" -v masking="${3:-0}" 'BEGIN {
        for (row = first; row < first + count; row++) {
            size = 10 + row * 7 % 13; hidden = 1 + (row + masking) % 4
            ids = 2; segments = 0
            for (i = 1; i < size; i++) {
                id = 5 + (i < 4 ? int(row * 7919 / 40 ^ (i - 1)) : row + i) % 40
                if (i == hidden) answer = id
                ids = ids " " (i == hidden ? 4 : i == 6 || i == size - 1 ? 3 : id)
                segments = segments " " (i > 6)
            }
            print ids ";" segments ";" hidden ";" answer ";" row % 2
        }
    }'
}

# shard LAYOUT FILE, from rows on standard input.
shard() {
    [[ -x $write_hdf5 ]] || skip "built without HDF5"
    mkdir -p "$(dirname "$2")"
    "$write_hdf5" "$@"
}

sound() {
    local i
    for i in 0 1 2 3; do shard "$1" "$2/part_0000$i.hdf5" < <(rows $((100 * i)) 100); done
    shard "$1" "$2/part_eval.hdf5" < <(rows 1000 50)
}

prepare() {
    write_vocabulary >vocab.txt
    write_shape >shape.json
}

finds() {
    exits 1 audit "$1" --json "${@:3}"
    equal "$(json "$out" findings.{0,1,2}.id | sed 's/ absent//g')" "$2"
}

test_every_layout_gives_the_same_run() {
    local layout
    for layout in padded chunked ragged; do
        sound $layout $layout
        succeeds audit $layout --json
        equal "$(json "$out" rows distinct_rows dev_rows)" '400 400 50'
        succeeds "${recipe[@]}" --data $layout --output $layout.run --json
        equal "$(json "$out" train_rows dev.n findings.0)" '400 50 absent'
        same {padded,$layout}.run/model.safetensors
    done
    refuses 'bring their own masks' "${recipe[@]}" --data padded --span-masking
}

test_more_shards_than_can_be_open() {
    local i
    for i in {10..79}; do shard ragged many/part_"$i".hdf < <(rows $((3 * i)) 3); done
    shard padded one.hdf5 < <(rows 30 210)
    succeeds "${recipe[@]}" --data many --output a
    succeeds "${recipe[@]}" --data one.hdf5 --output b
    close 1e-5 "$(logged a lr loss)" "$(logged b lr loss)"
}

test_every_shard_has_the_same_rows() {
    local i order
    for order in same another; do
        for i in 0 1 2 3 4 5; do
            shard ragged $order/part_$i.hdf < <(rows 0 100 | if [[ $order == same ]]; then cat; else
                awk -v i=$i '{ print (NR * 37 + i * 11) % 100, $0 }' | sort -n | cut -d ' ' -f 2-
            fi)
        done
        finds $order 'duplicate-rows identical-shards'
        equal "$(json "$out" rows distinct_rows)" '600 100'
        holds "$out" '5 of the 6 shards' "$order order"
        refuses 'duplicate-rows: Only 100 of the 600 rows' "${recipe[@]}" --data $order
        said identical-shards
    done
    succeeds "${recipe[@]}" --data same --allow-duplicates --output run
    equal "$(json run/summary.json findings.0.id)" duplicate-rows
}

test_the_same_text_under_other_masks_is_normal() {
    local masking
    for masking in 0 1 2; do shard padded dupes/part_$masking.hdf5 < <(rows 0 100 $masking); done
    succeeds audit dupes --json
    equal "$(json "$out" rows distinct_rows distinct_texts)" '300 300 100'
}

test_held_out_text_among_the_training_rows() {
    sound padded shards
    shard ragged leaky/part_eval.hdf5 < <(rows 390 50 1)
    finds shards eval-overlap --dev leaky
    equal "$(json "$out" dev_rows_in_train)" 10
}

test_sorted_rows() {
    shard padded length/a.h5 < <(rows 0 100 | awk '{ print NF, $0 }' | sort -sn -k 1,1 | cut -d ' ' -f 2-)
    finds length sorted-order
    holds "$out" 'sorted by length'
    shard padded label/a.h5 < <(rows 0 100 | sort -s -t ';' -k 5)
    finds label sorted-order
    holds "$out" 'sorted by label'
    shard padded label/a.h5 < <(rows 0 100 | grep ';0$')
    shard padded label/b.h5 < <(rows 0 100 | grep ';1$')
    finds label sorted-order
}

test_bad_ids_and_masks() {
    local case
    for case in 'bad-ids:2 4 31000 3;0;1;9;0' 'bad-ids:2 4 -1 3;0;1;9;0' 'bad-ids:2 4 3;0;1;9;7' 'bad-ids:;;;;0' \
        'bad-masks:2 4 3;0;5;9;0' 'bad-masks:2 4 3;0;1 1;9 9;0' 'bad-masks:2 5 3;0;;;0' 'bad-masks:2 4 3;0;;9;0' \
        'bad-masks:2 4 4 3;0;1 2;9;0'; do
        shard padded bad/part.hdf5 < <(rows 0 5 && echo "${case#*:}")
        finds bad "${case%%:*}"
        refuses 'part.hdf5: row 5' "${recipe[@]}" --data bad
    done
    shard padded bad/part.hdf5 < <(rows 0 5 && echo '2 4 100 3;0;1;9;0')
    succeeds audit bad
    finds bad bad-ids --tokenizer vocab.txt
    shard padded bad/part.hdf5 < <(rows 0 50 | awk -F ';' -v OFS=';' '{ sub(/ 4 /, " " $4 " ", $1); print }')
    finds bad bad-masks
    holds "$out" 'show their answer'
    shard padded bad/part.hdf5 < <(rows 0 50 | awk -F ';' -v OFS=';' '{ $3++; $4 = 45; print }')
    finds bad bad-masks
    holds "$out" misplaced
}

test_a_model_with_other_ids_is_refused() {
    sound padded shards
    succeeds "${recipe[@]}" --data shards --output run
    shard padded other/retrieval.hdf5 < <(rows 0 9 | sed 's/^2/1/')
    refuses 'start with the id 1' pretrain --model run --data other
    refuses 'start with the id 1' eval --model run --data other
    mkdir other/more
    succeeds "${recipe[@]}" --data other --output new
    said 'start with the id 1' 'such as more, are not read'
}

test_damaged_shards_among_sound_ones() {
    sound chunked shards
    truncate -s 3000 shards/part_00001.hdf5
    echo text >shards/part_00002.hdf5
    finds shards damaged-shard
    equal "$(json "$out" rows)" 200
    holds "$out" part_00001.hdf5 'the first of 2 shards'
    equal "$(wc -l <"$err")" 1
    refuses 'part_00001.hdf5: HDF5 cannot read it' "${recipe[@]}" --data shards
}

test_a_garbled_shard_is_refused_by_name() {
    sound chunked shards
    cp "$CB_SOURCE/tests/inputs/garbled.hdf5" shards/part_00001.hdf5
    finds shards damaged-shard
    holds "$out" 'part_00001.hdf5: it is garbled'
    equal "$(json "$out" rows)" 300
    refuses 'part_00001.hdf5: it is garbled' "${recipe[@]}" --data shards
}

# Which files make HDF5 crash or spin depends on its version, so a script stands in for it.
test_a_crash_or_a_hang_in_hdf5_names_the_file() {
    shard padded part.hdf5 < <(rows 0 5)
    local case status
    cp "$CB_BUILD/corebert" .
    for case in 'SEGV:crashed on it (Segmentation fault)' 'PROF:spent 10 s'; do
        printf '#!/bin/bash\nulimit -c 0; head -c 24 /dev/zero >&0; kill -%s $$\n' "${case%%:*}" >corebert-hdf5
        chmod +x corebert-hdf5
        status=0
        ./corebert "${recipe[@]}" --data part.hdf5 2>"$err" || status=$?
        equal $status 2
        said "part.hdf5: it is garbled: HDF5 ${case#*:}"
    done
}

test_the_example_recipe_runs() {
    sound ragged shards
    exits 75 pretrain --config "$CB_SOURCE/examples/mlperf-bert-large.yaml" --data shards --dev shards/part_eval.hdf5 \
        --model shape.json --tokenizer vocab.txt --stop-after 2
    said '6,700 steps of 448 rows; lamb, lr 0.000425'
}

run_tests
