//! Each codec writes the bytes that its format specifies.

use forebay_value::*;

fn encoded<C: Codec<T>, T>(value: &T) -> Vec<u8> {
    let mut out = vec![0xee];
    C::encode(value, &mut out).unwrap();
    assert_eq!(out.remove(0), 0xee, "{} must append", C::NAME);
    out
}

#[test]
fn raw_bytes_are_stored_as_they_are() {
    assert_eq!(encoded::<Raw, _>(&vec![0, 255]), [0, 255]);
    assert_eq!(Raw::decode(&[0, 255]), Ok(vec![0, 255]));
    assert_eq!(Native::decode(&encoded::<Native, _>(&7)), Ok(7));
}

#[cfg(feature = "protobuf")]
#[test]
fn protobuf_writes_the_wire_format() {
    // To prost, a u32 is the message google.protobuf.UInt32Value.
    assert_eq!(encoded::<Protobuf, u32>(&150), [0x08, 0x96, 0x01]);
    assert_eq!(Protobuf::decode(&[0x08, 0x96, 0x01]), Ok(150u32));
    assert!(<Protobuf as Codec<u32>>::decode(&[0x08, 0x96]).is_err());
}

#[cfg(feature = "yson")]
mod yson {
    use std::collections::BTreeMap;

    use serde::{Deserialize, Serialize};

    use super::*;
    use crate::random::{Blob, Event, Meters};

    #[test]
    fn binary_follows_the_specification() {
        let value = BTreeMap::from([("a".to_owned(), (-2, 300u32, true, 1.0, ()))]);
        let expected = b"{\x01\x02a=[\x02\x03;\x06\xac\x02;\x05;\x03\0\0\0\0\0\0\xf0\x3f;#;];}";
        assert_eq!(encoded::<Yson, _>(&value), expected);
    }

    #[test]
    fn text_is_read_and_binary_round_trips() {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct Trip {
            length: Meters,
            events: Vec<Event>,
            stops: BTreeMap<i32, Blob>,
        }
        let text = br#"<by=me>{length = 5u; stops = {"-1" = "\xff\n"};
            events = [Tick; {At = 1000}; {Pair = ["1.50"; #]};
                      {Named = {id = "00000000-0000-0000-0000-000000000001"; rest = []}}]}"#;
        let trip = Trip {
            length: Meters(5),
            events: vec![
                Event::Tick,
                Event::At(Time::from_secs(1)),
                Event::Pair(Decimal::new(150, 2).unwrap(), None),
                Event::Named { id: Uuid::from_u128(1), rest: vec![] },
            ],
            stops: [(-1, Blob(vec![0xff, b'\n']))].into(),
        };
        assert_eq!(Yson::decode(text).as_ref(), Ok(&trip));
        assert_eq!(Yson::decode(&encoded::<Yson, _>(&trip)), Ok(trip));
    }

    #[test]
    fn what_would_not_come_back_is_refused() {
        let out = &mut Vec::new();
        assert!(Yson::encode(&Some(None::<u8>), out).is_err());
        assert!(Yson::encode(&u128::MAX, out).is_err());
        assert!(Yson::encode(&BTreeMap::from([((1, 2), 3)]), out).is_err());
        assert!(out.is_empty());
    }
}
